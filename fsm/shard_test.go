package fsm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// tagSlot is that of the tag {foo}.
const tagSlot = "12182"

func shardsOf(c *fsmtest.Cluster) *shard.State { return c.Machine().State().Shards }

// pair makes a the first shard, and returns an empty second one whose clock is an hour ahead.
func pair(t *testing.T, a *fsmtest.Cluster) (b *fsmtest.Cluster) {
	b = fsmtest.New(t, fsm.NoObserver{})
	b.Sleep(3_600_000)
	expectReplies(t, a, "RAFT.SHARD INIT a d", "OK")
	a.Do(shards.Describe, shard.MarshalMembers([]shard.Member{{Address: "a:1"}}))
	b.Do("RAFT.SHARD", "JOIN", "b", shardsOf(a).Map.Marshal())
	b.Do(shards.Describe, shard.MarshalMembers([]shard.Member{{Address: "b:1"}}))
	a.Do(shards.Inform, shardsOf(b).Map.Marshal())
	return b
}

// deliver sends every piece of the outgoing move, and returns what would settle it.
func deliver(from, to *fsmtest.Cluster) (settle []string) {
	s := shardsOf(from)
	out, pieces := s.Outgoing, shard.Pieces(s.Outgoing.Parcel)
	for i, piece := range pieces {
		reply := to.Value(shards.Receive, string(s.Self), fmt.Sprint(s.Moves), fmt.Sprint(int(out.First)), fmt.Sprint(int(out.Last)),
			fmt.Sprint(out.Epoch), strconv.Itoa(len(pieces)), strconv.Itoa(i), piece)
		settle = []string{shards.Settle, fmt.Sprint(s.Moves), reply.Items[0].Text, reply.Items[2].Text}
	}
	return settle
}

func freeze(from, to *fsmtest.Cluster, first, last string) {
	from.Do("RAFT.SHARD", "MOVE", string(shardsOf(to).Self), first, last)
	from.Do(shards.Freeze)
}

func moveAll(from, to *fsmtest.Cluster) {
	for freeze(from, to, "0", "16383"); shardsOf(from).Outgoing != nil; from.Do(shards.Freeze) {
		from.Do(deliver(from, to)...)
	}
}

func TestAForgottenShardLeavesUnlessItHasGotSlots(t *testing.T) {
	const refused = "has slots, or some are on their way"
	forget := func(c *fsmtest.Cluster, id, want string) {
		t.Helper()
		if reply := c.Value("RAFT.SHARD", "FORGET", id); !strings.Contains(reply.Text, want) {
			t.Errorf("FORGET %s gives %s, want %q", id, reply, want)
		}
	}
	exchange := func(a, b *fsmtest.Cluster) {
		b.Do(shards.Inform, shardsOf(a).Map.Marshal())
		a.Do(shards.Inform, shardsOf(b).Map.Marshal())
	}
	a := fsmtest.New(t, fsm.NoObserver{})
	b := pair(t, a)
	forget(a, "a", "no other shard")
	forget(a, "c", "no other shard")
	forget(b, "a", refused)
	a.Do("RAFT.SHARD", "MOVE", "b", "7", "7")
	forget(a, "b", refused)
	a.Do(shards.Freeze)
	forget(a, "b", refused)

	// A third shard knows nothing of that move.
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Do("RAFT.SHARD", "JOIN", "c", shardsOf(a).Map.Marshal())
	forget(c, "b", "OK")
	a.Do(deliver(a, b)...)
	exchange(c, b)
	if shardsOf(b).Own().HasLeft || shardsOf(c).Map.Shard("b").HasLeft {
		t.Error("a shard that has a slot is off the map")
	}

	exchange(c, a)
	forget(a, "c", "OK")
	c.Do(shards.Describe, shard.MarshalMembers([]shard.Member{{Address: "c:1"}}))
	exchange(c, a)
	if !shardsOf(c).Own().HasLeft || !shardsOf(a).Map.Shard("c").HasLeft {
		t.Error("a forgotten shard with no slots is back on the map")
	}
	a.Check()
}

func TestEveryValueArrivesAsItWas(t *testing.T) {
	contents := func(c *fsmtest.Cluster) map[string]string {
		all := map[string]string{}
		for _, key := range c.Value("KEYS", "*").Items {
			all[key.Text] = c.Value("TYPE", key.Text).Text
			if all[key.Text] != "stream" { // whose consumers' times are those of their shard
				all[key.Text] = fsmtest.Show(c.Value, key.Text)
			}
		}
		return all
	}
	a := fsmtest.New(t, fsm.NoObserver{})
	for _, args := range append(fsmtest.Samples(), generate.Fixture(rand.New(rand.NewPCG(1, 0)))...) {
		if !strings.HasPrefix(args[0], "LOCK") && args[0] != "FEED.CREATE" {
			a.Do(args...)
		}
	}
	a.Do("SETRANGE", "several pieces", "900000", "x")
	for _, key := range a.Value("KEYS", "*").Items {
		a.Do("PERSIST", key.Text)
	}
	want, b := contents(a), pair(t, a)
	a.Check()
	moveAll(a, b)
	b.Check()
	if got := contents(b); !maps.Equal(got, want) || len(want) < 20 || a.Machine().Figures().KeyBytes != 0 {
		t.Errorf("%d keys have arrived, of %d, or they differ", len(got), len(want))
	}
	moveAll(b, a)
	a.Check()
	if !maps.Equal(contents(a), want) {
		t.Error("the keys differ once they are back")
	}
}

func TestAStreamWhoseCountOfEntriesHasOverflowedMoves(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	b := pair(t, a)
	expectReplies(t, a, "XADD foo 1-1 f v", `"1-1"`, "XSETID foo 1-1 ENTRIESADDED 9223372036854775807", "OK", "XADD foo 2-1 f v", `"2-1"`)
	moveTag(a, b)
	expectReplies(t, b, "XLEN foo", "(integer) 2")
}

func TestKeysThatFollowAFlushMoveWithTheirSlot(t *testing.T) {
	for _, flush := range []string{"FLUSHALL", "FLUSHDB"} {
		a := fsmtest.New(t, fsm.NoObserver{})
		b := pair(t, a)
		expectReplies(t, a, flush, "OK", "MSET {foo}1 v {foo}2 v", "OK", "SET other v", "OK")
		freeze(a, b, tagSlot, tagSlot)
		a.Do(deliver(a, b)...)
		expectReplies(t, a, "DBSIZE", "(integer) 1")
		expectReplies(t, b, "EXISTS {foo}1 {foo}2", "(integer) 2")
	}
}

func TestTimeStandsStillInAFrozenSlot(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	token := a.Value("LOCK.ACQUIRE", "{foo}lock", "ada", "1000", "NOTE", "n").Text
	expectReplies(t, a, "FEED.CREATE {foo}feed PREFIX {foo}k", "OK", "SET {foo}k v PX 500", "OK", "SET {foo}attached 1", "OK",
		"LOCK.ATTACH {foo}lock "+token+" {foo}attached", "(integer) 1")
	for i, owner := range []string{"bo", "cy"} {
		a.Run(fsm.Command{Args: strings.Fields("LOCK.ACQUIRE {foo}lock " + owner + " 1000 WAIT 60000"), Ticket: 5 + a.Ticket + 1<<i})
	}
	b := pair(t, a)
	a.Sleep(100)
	freeze(a, b, tagSlot, tagSlot)
	a.Sleep(10_000)
	expectReplies(t, a, "GET {foo}k", "(error) TRYAGAIN", "LOCK.RENEW {foo}lock ada 1000", "(error) TRYAGAIN", "DBSIZE", "(error) TRYAGAIN", "SET other 1", "OK")
	expectReplies(t, b, "GET {foo}k", "(error) MOVED 12182 a:1")
	a.Check()

	settle := deliver(a, b)
	expectReplies(t, b, "PTTL {foo}k", "(integer) 401", "LOCK.CHECK {foo}lock "+token, "(integer) 1")
	expectReplies(t, a, "GET {foo}k", "(error) TRYAGAIN")
	b.Do("SET", "{foo}k", "newer")
	deliver(a, b) // again, as after a lost reply
	a.Do(settle...)
	expectReplies(t, a, "GET {foo}k", "(error) MOVED 12182 b:1", "FEED.LIST", "[]")
	expectReplies(t, b, "GET {foo}k", `"newer"`, "LOCK.ACQUIRE {foo}lock cy 1000 WAIT 60000", "(blocked)")
	b.Check()

	b.Sleep(902)
	b.Append(fsm.Tick{})
	next, _ := strconv.Atoi(token)
	expectReplies(t, b, "EXISTS {foo}attached", "(integer) 0", "LOCK.ACQUIRE {foo}lock bo 1000", fmt.Sprint("(integer) ", next+1))
	if entries := b.Show("XREVRANGE", "{foo}feed", "+", "-"); !strings.Contains(entries, `"seq", "3", "event", "set"`) {
		t.Errorf("the feed has %s", entries)
	}
	b.Check()
}

func TestAnAbortStandsAndTheSlotThaws(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	a.Do("SETRANGE", "foo", "5000", "x")
	b := pair(t, a)
	b.Do("CONFIG", "SET", "maxmemory", "1000")
	freeze(a, b, tagSlot, "16383")
	deliver(a, b)
	b.Do("CONFIG", "SET", "maxmemory", "0")
	a.Do(deliver(a, b)...)
	expectReplies(t, a, "STRLEN foo", "(integer) 5001")
	expectReplies(t, b, "STRLEN foo", "(error) MOVED")
	if s := shardsOf(a); len(s.Order.Slots) > 0 || !strings.Contains(s.Failure, "no room") {
		t.Errorf("the order is %v, and the failure %q", s.Order, s.Failure)
	}
	a.Check()
}

func TestAShardRunsOnlyWhatIsInOneOfItsSlots(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	b := pair(t, a)
	freeze(a, b, tagSlot, tagSlot)
	a.Do(deliver(a, b)...)
	expectReplies(t, a,
		"MSET a 1 b 2", "(error) CROSSSLOT", "MSET {a}1 1 {a}2 2", "OK", "LOCK.ACQUIREALL 2 a b me 100", "(error) CROSSSLOT",
		"LOCK.GUARD a 1 GET b", "(error) CROSSSLOT", "LOCK.INFO foo", "(error) MOVED", "SPUBLISH foo m", "(error) MOVED", "PUBLISH foo m", "(integer) 0",
		"SORT a BY w*", "(error) CROSSSLOT", "SORT a GET {b}*", "(error) CROSSSLOT", "SORT a BY {a}* GET #", "[]", "FEED.CREATE f", "(error) CROSSSLOT",
		"EVAL return(redis.call('GET','{a}1')) 0", `"1"`, "EVAL return(redis.call('GET','foo')) 0", "(error) ERR Script attempted to access a non local",
		"EVAL redis.call('SET','a',9)redis.call('GET','b') 1 a", "(error) ERR Script attempted to access keys", "GET a", "(nil)",
		"SELECT 1", "(error) ERR SELECT is not allowed", "COPY {a}1 {a}3 DB 1", "(error) ERR", "SWAPDB 0 1", "(error) ERR", "RAFT.RESTORE BEGIN r REPLACE", "(error) ERR",
		"CONFIG SET maxmemory 1", "OK", "SET foo 1", "(error) MOVED", "SET a 1", "(error) OOM", "CONFIG SET maxmemory 0", "OK")
	for keys, want := range map[string]string{"a b": "(error) CROSSSLOT", "foo foo": "(error) MOVED", "{a}4 {a}5": "[OK, OK]"} {
		var transaction connection.Transaction
		for key := range strings.FieldsSeq(keys) {
			transaction.Add(table.Named("set"), []string{"SET", key, "1"})
		}
		if got := a.Show(transaction.Args(0)...); !strings.HasPrefix(got, want) {
			t.Errorf("a transaction on %s gives %s", keys, got)
		}
	}
	a.Check()
}

func TestWhatSpansSlotsKeepsAClusterFromBecomingAShard(t *testing.T) {
	token := fmt.Sprint(fsmtest.Epoch*1000 + 1)
	for _, lines := range []string{
		"SET k 1; MOVE k 1", "FEED.CREATE f PREFIX p", "LOCK.ACQUIREALL 2 a b me 100", "LOCK.ACQUIRE a me 100; SET b 1; LOCK.ATTACH a " + token + " b",
	} {
		c := fsmtest.New(t, fsm.NoObserver{})
		for line := range strings.SplitSeq(lines, "; ") {
			c.Do(strings.Fields(line)...)
		}
		expectReplies(t, c, "RAFT.SHARD INIT a d", "(error) ERR", "RAFT.SHARD STATE", "(error) NOSHARD")
	}
}

func TestHearsayNeitherGivesNorTakesASlot(t *testing.T) {
	own := shard.First("a", "d").Ordered("b", []slot.Range{{First: 10, Last: 19}}).Frozen(19, "").Dropped()
	claims := func(owner shard.ID, epoch uint64) *shard.Map {
		return &shard.Map{Runs: []shard.Run{{Range: slot.All, Owner: owner, Epoch: epoch}}}
	}
	for _, c := range []struct {
		heard *shard.Map
		want  shard.ID
	}{{claims("c", 9), "c"}, {claims("c", 2), "b"}, {claims("a", 9), "b"}} {
		known := own.Informed(c.heard).Map
		if got := known.RunOf(15).Owner; got != c.want || fmt.Sprint(known.SlotsOf("a")) != "[0-9 20-16383]" {
			t.Errorf("after %v the map is %v", c.heard.Runs, known.Runs)
		}
	}
}

func FuzzShardMap(f *testing.F) {
	f.Add(shard.First("a", "d").Described([]shard.Member{{Node: "n"}}, false).Map.Marshal())
	f.Fuzz(func(t *testing.T, marshalled string) {
		if heard, err := shard.UnmarshalMap(marshalled); err == nil {
			next := shard.Joining("z", heard).Informed(&heard).Map
			if _, err := shard.UnmarshalMap(next.Marshal()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

type garbageCounter struct {
	fsm.NoObserver
	bytes int64
}

func (g *garbageCounter) Discarded(_ int, bytes int64) { g.bytes += bytes }

func TestBecomingAShardReportsTheOldTablesAsGarbage(t *testing.T) {
	garbage := new(garbageCounter)
	a := fsmtest.New(t, garbage)
	expectReplies(t, a, "MSET a 1 b 2", "OK", "RAFT.SHARD INIT a d", "OK")
	if want := a.Machine().State().Keys.Bytes(); garbage.bytes != want {
		t.Errorf("%d bytes were reported, want %d", garbage.bytes, want)
	}
}
