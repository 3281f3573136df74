package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
)

func moveTag(from, to *fsmtest.Cluster) {
	freeze(from, to, tagSlot, tagSlot)
	from.Do(deliver(from, to)...)
}

func TestWhatExpiredJustBeforeItsSlotMovedStaysGone(t *testing.T) {
	const count = 2000 // more than the entries of a move sweep
	a := fsmtest.New(t, fsm.NoObserver{})
	b := pair(t, a)
	var looks [][]string
	for i := range count {
		name := fmt.Sprint("{foo}", i)
		a.Do("SET", name, "v", "PX", "100")
		a.Do("HSETEX", name+"h", "PX", "100", "FIELDS", "1", "f", "v")
		looks = append(looks, []string{"EXISTS", name, name + "h"}, []string{"LOCK.CHECK", name, a.Value("LOCK.ACQUIRE", name, "me", "100").Text})
	}
	a.Sleep(101)
	moveTag(a, b)
	for _, look := range looks {
		if got := b.Show(look...); got != "(integer) 0" {
			t.Fatalf("%q gives %s", look, got)
		}
	}
	b.Check()
}

func TestTheTimesWithinAValueMoveToAnotherClock(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	b := pair(t, a)
	id := a.Show("XADD", "{foo}s", "IDMP", "p", "m", "*", "f", "v")
	expectReplies(t, a, "XGROUP CREATE {foo}s g 0", "OK", "XREADGROUP GROUP g c STREAMS {foo}s >", "[[", "HSETEX {foo}h PX 50000 FIELDS 1 f v", "(integer) 1")
	a.Sleep(20_000)
	moveTag(a, b)
	expectReplies(t, b, "HPTTL {foo}h FIELDS 1 f", "[(integer) 30001]", "XPENDING {foo}s g - + 1", "[["+id+`, "c", (integer) 19999,`)

	repeat := strings.Fields("XADD {foo}s IDMP p m * f v")
	for _, c := range []*fsmtest.Cluster{a, b} {
		c.Sleep(40_000)
	}
	moveTag(b, a)
	moveTag(a, b)
	b.Check()
	b.Sleep(39_999)
	if got := b.Show(repeat...); got != id {
		t.Errorf("within the 100 s of its receipt, %s is added again as %s", id, got)
	}
	b.Sleep(10)
	if b.Show(repeat...) == id {
		t.Error("the receipt outlasts its time")
	}
	b.Check()
}

func TestADisplacedWaiterGetsItsWholeLeaseOnlyIfItAsksAgain(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	b := pair(t, a)
	for i, name := range []string{"{foo}gone", "{foo}back"} {
		a.Do("LOCK.ACQUIRE", name, "holder", "60000")
		a.Run(fsm.Command{Args: strings.Fields("LOCK.ACQUIRE " + name + " waiter 60000 WAIT 60000"), Ticket: 5 << i})
	}
	moveTag(a, b)
	expectReplies(t, b, "LOCK.RELEASE {foo}gone holder", "(integer) 1", "LOCK.RELEASE {foo}back holder", "(integer) 1",
		"LOCK.ACQUIRE {foo}back waiter 60000 WAIT 60000", "(integer) ", "LOCK.ACQUIRE {foo}gone other 1000", "(nil)")
	b.Sleep(3001)
	expectReplies(t, b, "LOCK.ACQUIRE {foo}gone other 1000", "(integer) ", "LOCK.ACQUIRE {foo}back other 1000", "(nil)")
}

func TestARenewalDoesNotPassTheFreezeOfItsLock(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	pair(t, a)
	a.Do("LOCK.ACQUIRE", "foo", "alice", "1000")
	a.Do("RAFT.SHARD", "MOVE", "b", tagSlot, tagSlot)
	b := backlogOf(a)
	if early, applied := b.renew("foo", "alice", "1000"); early == "" || early != applied {
		t.Errorf("ahead of the freeze the forecast gives %q, and the machine %q", early, applied)
	}
	b.do(shards.Freeze)
	if early, applied := b.renew("foo", "alice", "1000"); early != "" || !strings.HasPrefix(applied, "-TRYAGAIN") {
		t.Errorf("behind the freeze the forecast gives %q, and the machine %q", early, applied)
	}
}

// A connection may have selected another database before its cluster became a shard.
func TestARenewalFromAnotherDatabaseDoesWhatTheForecastSays(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	a.Do("LOCK.ACQUIRE", "foo", "alice", "1000")
	pair(t, a)
	early, applied := backlogOf(a).renewAs(fsm.Command{Args: strings.Fields("LOCK.RENEW foo alice 60000"), DB: 1})
	if early == "" || early != applied {
		t.Errorf("the forecast gives %q, and the machine %q", early, applied)
	}
}
