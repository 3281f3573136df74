package fsm_test

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	briefFields    = 3000
	addBriefFields = `for i = 1, ARGV[1] do redis.call('HSETEX', KEYS[1], 'PX', 1000, 'FIELDS', 1, i, 7) end`
)

// withBriefFields returns a cluster whose hash h has the field "lasting", and many that last a second.
func withBriefFields(t *testing.T) *restoring {
	c := newRestoring(t)
	c.expect("(nil)", "EVAL", addBriefFields, "1", "h", strconv.Itoa(briefFields))
	c.expect("(integer) 1", "HSET h lasting v")
	return c
}

func unsweptFields(c *restoring, key string) int {
	view := c.Machine().State().Keys.View(0, &logical.Instant{}) // when nothing was due
	return view.Get(key).Object.Len() - 1
}

func TestFieldsAreGoneLongBeforeTheyAreSwept(t *testing.T) {
	c := withBriefFields(t)
	c.expect("(integer) 1", "HSET plain lasting v")
	c.expect("(integer) 3000", "EVAL", `for i = 1, 3000 do redis.call('RPUSH', 'l', i) end return 3000`, "0")
	c.Sleep(1001)
	for _, step := range [][2]string{
		{"HLEN h", "(integer) 1"},
		{"HGETALL h", `["lasting", "v"]`},
		{"HSCAN h 0 COUNT 1", `["0", ["lasting", "v"]]`},
		{"HRANDFIELD h -3", `["lasting", "lasting", "lasting"]`},
		{"HMGET h 1 2", "[(nil), (nil)]"},
		{"HTTL h FIELDS 1 1", "[(integer) -2]"},
		{"SORT l LIMIT 0 2 GET h*->1", "[(nil), (nil)]"},
		{"DUMP h", c.Show("DUMP", "plain")},
		{"HDEL h 1 2", "(integer) 0"},
		{"HPERSIST h FIELDS 2 3 4", "[(integer) -2, (integer) -2]"},
		{"HEXPIRE h 100 FIELDS 2 5 6", "[(integer) -2, (integer) -2]"},
		{"HGETDEL h FIELDS 1 7", "[(nil)]"},
		{"HGETEX h PERSIST FIELDS 1 8", "[(nil)]"},
		{"HSETEX h FXX FIELDS 1 9 v", "(integer) 0"},
		{"HINCRBY h 10 1", "(integer) 1"},
		{"HSETNX h 11 v", "(integer) 1"},
		{"HSET h 12 v", "(integer) 1"},
		{"HTTL h FIELDS 3 10 11 12", "[(integer) -1, (integer) -1, (integer) -1]"},
		{"HDEL h 10 11 12", "(integer) 3"},
	} {
		c.expect(step[1], step[0])
	}
	if left := unsweptFields(c, "h"); left < briefFields*9/10 {
		t.Errorf("only %d fields are left to sweep", left)
	}
	c.Check()
	c.expect("(integer) 1", "HDEL h lasting")
	c.expect("(integer) 0", "EXISTS h")
	c.expect("(integer) 2", "DBSIZE")
	c.expect("[]", "KEYS h")
	c.Check()
}

func TestTicksSweepFieldsAFewAtATime(t *testing.T) {
	c := withBriefFields(t)
	c.Sleep(2000)
	for left := briefFields; left > 0; {
		if c.Machine().State().NextDeadline() == logical.Never {
			t.Fatalf("no tick is asked for, with %d fields left", left)
		}
		c.Append(fsm.Tick{})
		swept := left - unsweptFields(c, "h")
		if left -= swept; swept == 0 || swept > 600 {
			t.Fatalf("a tick swept %d fields", swept)
		}
		c.Check()
	}
	if due := c.Machine().State().NextDeadline(); due != logical.Never {
		t.Errorf("a tick is still asked for, at %d", due)
	}
}

func TestAnEntrySweepsAsManyFieldsAsItGivesTTLs(t *testing.T) {
	c := withBriefFields(t)
	c.Sleep(2000)
	c.expect("(nil)", "EVAL", addBriefFields, "1", "other", "1000")
	if left := unsweptFields(c, "h"); left > briefFields-1000 {
		t.Errorf("%d fields are left", left)
	}
}

func TestAReadThatFindsAFieldDueWaitsForAnEntry(t *testing.T) {
	c := withBriefFields(t)
	c.expect("(integer) 1", "HSETEX whole PX 1000 FIELDS 1 f v")
	now := c.Machine().Progress().Time + 1001
	for line, want := range map[string]bool{
		"HGET h 1": true, "HLEN h": true, "HKEYS h": true, "HRANDFIELD h": true, "HSCAN h 0": true, "HPTTL h FIELDS 1 1": true, "DUMP h": true,
		"EXISTS whole": true, "DBSIZE": true, "KEYS *": true, "HGET h lasting": false, "EXISTS h": false,
	} {
		args, _ := resp.SplitInline(line)
		step, _ := stepOf(fsm.Command{Args: args})
		request := &fsm.Request{Steps: []fsm.Step{step}, Reply: resp.NewWriter(resp.RESP2)}
		if premature := c.Machine().Reader().Read(request, now, 0, math.MaxInt32); premature != want {
			t.Errorf("%s: premature is %v", line, premature)
		}
	}
}

func TestAFieldThatExpiresBreaksAWatchBeforeItIsSwept(t *testing.T) {
	for sleep, want := range map[int64]string{1001: "[]", 1002: "(nil"} {
		c := withBriefFields(t) // which keep the sweep busy
		c.Ticket = 1
		c.expect("(integer) 1", "HSET watched lasting v")
		c.expect("(integer) 1", "HSETEX watched PX 1001 FIELDS 1 f v")
		c.Do(connection.WatchArgs("watched")...)
		c.Sleep(sleep)
		var transaction connection.Transaction
		if got := c.Show(transaction.Args(1)...); got[:min(len(got), len(want))] != want || unsweptFields(c, "watched") != 1 {
			t.Errorf("after %d ms, EXEC gave %s", sleep, got)
		}
	}
}

// expiries records what a node learns of expiry.
type expiries struct {
	fsm.NoObserver
	changes, messages []string
	fields            int
}

func (e *expiries) KeyChanged(_ int, key string, event keyspace.Event) {
	e.changes = append(e.changes, key+" "+string(event))
}

func (e *expiries) Publish(channel, message string) int {
	e.messages = append(e.messages, channel[len("__keyspace@0__:"):]+" "+message)
	return 0
}

func (e *expiries) FieldsExpired(count int) { e.fields += count }

func TestExpiredFieldsAreAnnounced(t *testing.T) {
	var seen expiries
	c := fsmtest.New(t, &seen)
	c.Do("CONFIG", "SET", "notify-keyspace-events", "KA")
	c.Do("HSETEX", "h", "PX", "10", "FIELDS", "2", "a", "1", "b", "2")
	c.Do("HSETEX", "h", "PX", "20", "FIELDS", "1", "c", "3")
	seen = expiries{}
	for range 2 {
		c.Sleep(11)
		c.Append(fsm.Tick{})
	}
	if !slices.Equal(seen.changes, []string{"h hexpired", "h hexpired", "h del"}) || seen.fields != 3 ||
		!slices.Equal(seen.messages, []string{"h hexpired", "h hexpired", "h del"}) {
		t.Errorf("the node has seen %+v", seen)
	}
	if bytes := c.Machine().State().Keys.Bytes(); bytes != 0 {
		t.Errorf("%d bytes are left", bytes)
	}
}

func TestABackupKeepsTheDeadlinesOfFields(t *testing.T) {
	from := withBriefFields(t)
	from.expect("(nil)", "EVAL", addBriefFields, "1", "whole", "5000") // in two chunks
	from.expect("(integer) 1", "HSETEX h PXAT 4102444800001 FIELDS 1 late v")
	chunks, c := from.backup(), newRestoring(t)
	c.begin("IFEMPTY")
	c.stage(chunks...)
	c.Check()
	c.commit("OK")
	c.expect("[(integer) 1000, (integer) -1]", "HPTTL h FIELDS 2 1 lasting")
	c.expect("[(integer) 4102444800001]", "HPEXPIRETIME h FIELDS 1 late")
	c.expect("(integer) 5000", "HLEN whole")
	c.Sleep(1001)
	c.expect(`["lasting", "late"]`, "HKEYS h")
	c.expect("(integer) 1", "DBSIZE")
	c.Check()

	old := fsmtest.NewAt(t, fsm.NoObserver{}, level.First)
	old.Do("RAFT.RESTORE", "BEGIN", "r", "IFEMPTY")
	if reply := old.Value("RAFT.RESTORE", "STAGE", "r", "0", chunks[0]); reply.Type != '-' {
		t.Errorf("at level 1, a chunk with deadlines gave %s", reply)
	}
}
