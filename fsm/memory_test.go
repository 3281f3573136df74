package fsm_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// withLittleMemory returns a cluster whose maxmemory is 200,000, and whose ceiling is 300,000.
func withLittleMemory(t *testing.T) *restoring {
	c := newRestoring(t)
	c.Append(fsm.MemoryLimits{{Node: "n1", Bytes: 1 << 30}, {Node: "n2", Bytes: 600_000}})
	t.Cleanup(c.Check)
	return c
}

func (r *restoring) exec(want string, lines ...string) {
	r.t.Helper()
	var transaction connection.Transaction
	for _, line := range lines {
		args, _ := resp.SplitInline(line)
		spec, _ := fsm.TableAt(level.Latest).Lookup(args)
		transaction.Add(spec, args)
	}
	r.expect(want, "", transaction.Args(0)...)
}

func TestNoCommandBuildsPastTheCeiling(t *testing.T) {
	c := withLittleMemory(t)
	c.expect("(integer) 155001", "SETRANGE text 155000 x")
	c.expect("(integer) 3", "RPUSH list a b c")
	c.expect("(error) OOM", "DUMP text")
	roomy := newRestoring(t)
	roomy.expect("(integer) 155001", "SETRANGE text 155000 x")
	payload := roomy.Value("DUMP", "text").Text
	for _, line := range []string{
		"SETRANGE new 200000 x", "SETBIT new 1600000 1", "BITFIELD new SET u8 1600000 1", "BITOP NOT new text", "COPY text new",
	} {
		c.expect("(error) OOM", line)
	}
	c.expect("(error) OOM", "RESTORE new 0", payload)
	c.expect("(integer) 1", "COPY list new")
	c.expect("OK", "RENAME text texta")
	c.expect("(error) OOM", "SORT list BY nosort GET text* STORE new")
	c.expect("(integer) 155001", "BITOP NOT texta texta")

	c.expect("OK", "FLUSHALL")
	for i := range 160 {
		c.expect("(integer) 1", "SADD set", strings.Repeat("x", 1000)+strconv.Itoa(i))
	}
	c.expect("(error) OOM", "SUNIONSTORE new set")
	c.expect("(error) OOM", "ZUNIONSTORE new 1 set")
	c.expect("(integer) 160", "SUNIONSTORE set set")
	c.expect("(integer) 1", "DBSIZE")
}

func TestATransactionThatMeetsTheCeilingLeavesNothing(t *testing.T) {
	c := withLittleMemory(t)
	c.expect("OK", "SET count 1")
	c.exec("(error) EXECABORT Transaction discarded because of: OOM",
		"INCR count", "LOCK.ACQUIRE lock owner 1000", "SETRANGE a 140000 x", "SETRANGE b 140000 x", "SETRANGE c 140000 x")
	large := strings.Repeat("x", 160_000)
	c.exec("(error) EXECABORT", "INCR count", "SET a "+large, "SET b "+large, "SET c "+large)
	c.expect(`["1", (nil)]`, "MGET count a")
	c.expect("(nil)", "LOCK.INFO lock")
	// As in Redis, maxmemory itself stops no transaction halfway.
	c.exec("[(integer) 140001, (integer) 140001, (integer) 2]", "SETRANGE a 140000 x", "SETRANGE b 140000 x", "INCR count")
}

func TestReadsDoNotKeepATransactionFromBeingUndone(t *testing.T) {
	c := withLittleMemory(t)
	sha := c.Value("SCRIPT", "LOAD", "return redis.call('GET', 'count')").Text
	c.exec("(error) EXECABORT", "INCR count", "EVALSHA_RO "+sha+" 0", "SCRIPT EXISTS "+sha,
		"SETRANGE a 140000 x", "SETRANGE b 140000 x", "SETRANGE c 140000 x")
	c.expect("(integer) 0", "DBSIZE")
}

func TestAScriptInATransactionIsUndoneAloneAtTheCeiling(t *testing.T) {
	c := withLittleMemory(t)
	c.exec("[(integer) 140001, (integer) 140001, (error) OOM", "SETRANGE a 140000 x", "SETRANGE b 140000 x",
		`EVAL "redis.call('DEL', 'absent') redis.call('INCR', 'count') redis.call('SETRANGE', 'c', 140000, 'x')" 0`, "INCR count")
	c.expect(`["1", (nil)]`, "MGET count c")
}

// Redis lets a script that has written go on, however full it is.
func TestScriptsThatWriteFirstStopAtTheCeiling(t *testing.T) {
	c := withLittleMemory(t)
	const script = `redis.call('DEL', 'flag') redis.call('SET', KEYS[1], string.rep('x', 20000))`
	for i := range 15 {
		c.expect("(nil)", "EVAL", script, "1", strconv.Itoa(i))
	}
	c.expect("(error) OOM", "EVAL", `redis.call('DEL', 'absent') redis.call('EXPIRE', '0', 100) redis.call('SET', 'k', 'v')`, "0")
	c.expect("(integer) -1", "TTL 0")
	c.expect("(integer) 15", "DBSIZE")
}

func TestWorkingMemoryIsBounded(t *testing.T) {
	c := withLittleMemory(t)
	var sets string
	for i := range 12 {
		var members []string
		for j := range 500 {
			members = append(members, strconv.Itoa(500*i+j))
		}
		c.expect("(integer) 500", "SADD s"+strconv.Itoa(i), members...)
		if sets += " s" + strconv.Itoa(i); i < 5 {
			c.expect("(integer)", "RPUSH list", members...)
		}
	}
	for _, line := range []string{
		"ZUNIONSTORE new 12" + sets, "ZUNION 12" + sets, "SUNION" + sets, "SORT list LIMIT 0 1", "SORT list BY nosort STORE new",
	} {
		c.expect("(error) OOM '", line)
	}
	c.expect("(integer) 1000", "ZUNIONSTORE new 2 s0 s1")
	c.expect(`["0"]`, "SORT list BY nosort LIMIT 0 1")
}

func TestRepliesToAScriptAreBounded(t *testing.T) {
	c := withLittleMemory(t)
	large := strings.Repeat("x", 60_000)
	c.expect("(integer) 2", "RPUSH list", large, large)
	c.expect("(error) ERR the reply would exceed", "EVAL", `return redis.call('LRANGE', 'list', 0, -1)`, "0")
	c.expect("(integer) 1", "EVAL", `redis.pcall('LRANGE', 'list', 0, -1) return 1`, "0")
	c.expect("(error)", "EVAL", `redis.pcall('LPOP', 'list', 2) return 1`, "0")
	c.expect("(integer) 2", "LLEN list")
}

func TestLoadedScriptsAreBounded(t *testing.T) {
	c := withLittleMemory(t)
	comment := " --" + strings.Repeat("x", 60_000)
	c.expect(`"`, "SCRIPT LOAD", "return 1"+comment)
	c.expect("(error) OOM", "SCRIPT LOAD", "return 2"+comment)
	c.expect(`"`, "SCRIPT LOAD", "return 1"+comment)
}

func TestLocksHaveAShareOfTheirOwn(t *testing.T) {
	c := withLittleMemory(t)
	c.expect("(integer)", "SETRANGE full 250000 x")
	c.expect("(integer)", "LOCK.ACQUIRE first owner 1000")
	note := strings.Repeat("x", limits.LockTextBytes)
	for i := 0; c.Value("LOCK.ACQUIRE", strconv.Itoa(i), "owner", "1000", "NOTE", note).Type != '-'; i++ {
		if i > 100 {
			t.Fatal("the locks have no bound")
		}
	}
	c.Check()
	c.expect("(error) OOM", "LOCK.ACQUIRE first other 1000 WAIT 1000")
	c.expect("(error) OOM", "LOCK.ACQUIRE first owner 1000 HOLD another")
	c.expect("(integer)", "LOCK.ACQUIRE first owner 1000")
	c.expect("(integer)", "LOCK.RENEW first owner 1000")
	c.expect("(integer) 1", "LOCK.RELEASE 0 owner")
	c.expect("(integer)", "LOCK.ACQUIRE second owner 1000")
	c.Sleep(2000)
	if c.Append(fsm.Tick{}); c.Machine().State().Locks.Bytes() != 0 {
		t.Errorf("an empty table takes %d bytes", c.Machine().State().Locks.Bytes())
	}
}

func TestWatchesHaveAShareOfTheirOwn(t *testing.T) {
	c := withLittleMemory(t)
	c.Ticket = 1
	c.expect("OK", "", connection.WatchArgs(strings.Repeat("a", 10_000))...)
	c.Check()
	c.expect("(error) OOM", "", connection.WatchArgs(strings.Repeat("b", 10_000))...)
	c.expect("(nil array)", "", new(connection.Transaction).Args(2)...)
	c.expect("OK", "", connection.WatchArgs(strings.Repeat("b", 10_000))...)
}

func TestRestoresAreBoundedTogether(t *testing.T) {
	c := withLittleMemory(t)
	chunk := listChunk(backup.Key{Name: "list"}, strings.Repeat("x", 90_000))
	for name, want := range []string{"OK", "OK", "(error) OOM"} {
		c.expect("OK", "RAFT.RESTORE BEGIN", strconv.Itoa(name), "REPLACE")
		c.expect(want, "RAFT.RESTORE STAGE", strconv.Itoa(name), "0", chunk)
	}
}

func TestTheBackupOfAFullStoreIsRestored(t *testing.T) {
	r := newRestoring(t)
	r.Append(fsm.MemoryLimits{{Node: "n1", Bytes: 12 << 20}})
	for i := 0; !r.Machine().State().IsOutOfMemory(); i++ {
		r.expect("(integer)", "SETRANGE "+strconv.Itoa(i)+" 100000 x")
	}
	chunks := r.backup()
	r.expect("OK", "FLUSHALL")
	r.begin("IFEMPTY")
	r.stage(chunks...)
	r.commit("OK")
	if !r.Machine().State().IsOutOfMemory() {
		t.Error("the store is not as full as it was")
	}
}
