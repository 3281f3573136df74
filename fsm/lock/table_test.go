package lock_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

func at(now logical.Time) *logical.Instant { return &logical.Instant{Now: now, Committed: now} }

func request(name string, caller int, ttl, wait int64) lock.Request {
	return lock.Request{
		Names: []string{name}, Owner: fmt.Sprint("o", caller), TTLMillis: ttl, WaitMillis: wait,
		Caller: ticket.ID{Incarnation: 1, Serial: ticket.Serial(caller)},
	}
}

func acquire(t testing.TB, table *lock.Table, r lock.Request, now logical.Time) lock.Token {
	token, err := table.Acquire(r, at(now))
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func encode(s *lock.Snapshot) []byte {
	var e wire.Encoder
	s.Encode(&e)
	return e.Encoded()
}

func TestWhatIsOverButNotSweptCountsForNothing(t *testing.T) {
	var seen recorder
	table := lock.New(1, &seen)
	stale := acquire(t, table, request("a", 1, 10, 0), 1)
	acquire(t, table, request("a", 2, 10, 15), 1)
	acquire(t, table, request("a", 3, 10, 100), 1)
	acquire(t, table, request("b", 4, 10, 0), 1)
	before := encode(table.Snapshot())

	var inUse []string
	table.Scan(0, 10, at(20), func(name string) { inUse = append(inUse, name) })
	holders, waiters := table.Claims("a", at(20))
	if table.Check("a", stale, at(20)) || len(holders) != 0 || len(waiters) != 1 || !slices.Equal(inUse, []string{"a"}) {
		t.Errorf("reads see holders %v, waiters %v and locks %v", holders, waiters, inUse)
	}
	if !bytes.Equal(encode(table.Snapshot()), before) {
		t.Error("a read changed the table")
	}

	seen.effects = nil
	if table.Renew("a", "o1", 10, at(20)) != lock.NoToken {
		t.Error("an expired grant was renewed")
	}
	want := []string{"__lock__:a expired 1 o1", "call 2 gets 0", "__lock__:a granted 3 o3", "call 3 gets 3"}
	if !slices.Equal(seen.effects, want) {
		t.Errorf("the effects are %q, want %q", seen.effects, want)
	}
}

func TestASweepIsBoundedAndGrantsNoWaiterThatTimedOut(t *testing.T) {
	const waiters, limit = 10_000, 100
	var seen recorder
	table := lock.New(1, &seen)
	acquire(t, table, request("a", 1, 10, 0), 1)
	for i := range waiters {
		acquire(t, table, request("a", 3+i, 10, 15), 1)
	}
	acquire(t, table, request("a", 2, 10, 100), 1)
	for at(20).Passed(table.NextDeadline()) {
		seen.effects = nil
		if table.Sweep(at(20), limit); len(seen.effects) > limit+2 {
			t.Fatalf("one sweep had %d effects", len(seen.effects))
		}
	}
	if holders, _ := table.Claims("a", at(20)); len(holders) != 1 || holders[0].Owner != "o2" || holders[0].Token != 2 {
		t.Fatalf("the holders are %+v", holders)
	}
}

func TestASnapshotIsNotChangedByLaterWrites(t *testing.T) {
	table := lock.New(1, fsm.NoObserver{})
	for i := range 1000 {
		acquire(t, table, request(strconv.Itoa(i%300), 1+i, 10, 100), 1)
	}
	snapshot := table.Snapshot()
	want := encode(snapshot)
	for i := range 300 {
		table.Renew(strconv.Itoa(i), fmt.Sprint("o", 1+i), 20, at(2))
	}
	table.Sweep(at(50), 1000)
	if !bytes.Equal(encode(snapshot), want) {
		t.Fatal("the snapshot changed")
	}
}

func TestFreeLocksTakeNoMemory(t *testing.T) {
	const locks = 50_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	table := lock.New(1, fsm.NoObserver{})
	empty := heap()
	for i := range locks {
		acquire(t, table, request(strconv.Itoa(i), 1, 10, 0), 1)
	}
	full := heap()
	for i := range locks / 2 {
		table.Release(strconv.Itoa(i), "o1", "", lock.AnyToken, at(1))
	}
	table.Sweep(at(20), locks)
	table.TakeEvents(lock.Origin{}, func(lock.Event) {})
	t.Logf("a held lock takes %d bytes", (full-empty)/locks)
	if left := heap() - empty; left > (full-empty)/100 || table.Held() != 0 {
		t.Fatalf("%d of %d bytes are left, and %d locks", left, full-empty, table.Held())
	}
}

func TestTokensAreRaisedButNeverLoweredNorTakenPast2To53(t *testing.T) {
	table := lock.New(1, fsm.NoObserver{})
	table.RaiseTokens(5)
	table.RaiseTokens(-1)
	if token := acquire(t, table, request("a", 1, 10, 0), 1); token != 5001 {
		t.Errorf("the token is %d, want 5001", token)
	}
	table.RaiseTokens(1 << 62)
	if token := acquire(t, table, request("b", 1, 10, 0), 1); token <= 5001 || token >= 1<<53 {
		t.Errorf("the token is %d", token)
	}
}

func TestTextsPastTheLimitAreRefused(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	for i, what := range map[int]string{1: "name", 2: "owner", 5: "hold", 7: "note"} {
		args := []string{"LOCK.ACQUIRE", what, "o", "10", "HOLD", "h", "NOTE", "n"}
		args[i] = strings.Repeat("x", 1025)
		if reply, _ := c.Do(args...); !strings.Contains(reply, what+" must be at most 1024 bytes") {
			t.Errorf("a long %s gave %q", what, reply)
		}
		args[i] = args[i][1:]
		if reply, _ := c.Do(args...); reply[0] != ':' {
			t.Errorf("the longest %s gave %q", what, reply)
		}
	}
}
