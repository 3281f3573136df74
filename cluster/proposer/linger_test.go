package proposer

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

func TestALoneClientIsNeverWaitedFor(t *testing.T) {
	var l linger
	now := time.Now()
	l.applied(1, 0, time.Millisecond, now)
	if l.holds(1, now, sched.NewSignal()) {
		t.Error("the batch waits")
	}
}

func TestALocksLastHolderAndItsNextShareABatch(t *testing.T) {
	client := func(blocked *command.Block) submission {
		return submission{request: &fsm.Request{Steps: []fsm.Step{{Blocked: blocked}}}, done: func(error) {}}
	}
	releasing, queueing := client(nil), client(&command.Block{Queued: true})
	handOver := &batch{id: fsm.BatchID{Sequence: 1}, submissions: []submission{releasing, queueing}}
	p := Proposer{data: lane{inFlight: handOver}}
	p.Woken() // by another node's entry
	p.Claim(handOver.id)
	p.Woken()
	var l linger
	now, wake := time.Now(), sched.NewSignal()
	l.applied(freed(handOver.submissions)+handOver.woken, 0, time.Millisecond, now)
	if !l.holds(1, now, wake) || l.holds(2, now, wake) {
		t.Error("it did not wait for exactly two")
	}
}

func TestClientsThatStayAwayAreWaitedForEverLess(t *testing.T) {
	var l linger
	now, wake, waits := time.Now(), sched.NewSignal(), 0
	for range 10 * mostSkips {
		if l.applied(2, 0, time.Millisecond, now); l.holds(1, now, wake) {
			waits++
			l.holds(1, now.Add(time.Second), wake)
		}
	}
	if waits < 10 || waits > 20 {
		t.Errorf("%d of %d batches waited", waits, 10*mostSkips)
	}
}

func TestAQuickClientIsNotKeptToASlowOnesPace(t *testing.T) {
	const commit = 300 * time.Microsecond
	for pause, waitsAgain := range map[time.Duration]bool{commit / 2: true, 2 * commit: false} {
		var l linger
		now, wake := time.Now(), sched.NewSignal()
		l.applied(2, 0, commit, now)
		l.holds(1, now, wake)
		l.holds(2, now.Add(pause), wake)
		if l.applied(2, 0, commit, now); l.holds(1, now, wake) != waitsAgain {
			t.Errorf("after a pause of %v it waits again: %v", pause, !waitsAgain)
		}
	}
}

func TestABatchLeavesOnceMostClientsAreBack(t *testing.T) {
	var l linger
	now, wake := time.Now(), sched.NewSignal()
	l.applied(30, 10, time.Millisecond, now)
	if !l.holds(37, now, wake) || l.holds(38, now, wake) {
		t.Error("it did not wait for exactly 38 of 40")
	}
}

func TestAWaitInVainEndsByItselfAndIsNotRepeatedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l linger
		began, wake := time.Now(), sched.NewSignal()
		l.applied(100, 0, time.Millisecond, began)
		for l.holds(1, time.Now(), wake) {
			<-wake
		}
		if waited := time.Since(began); waited != longestLinger {
			t.Errorf("it waited for %v", waited)
		}
		for batch := 1; batch <= fewestSkips; batch++ {
			l.applied(40, 0, time.Millisecond, time.Now())
			if held := l.holds(1, time.Now(), wake); held != (batch == fewestSkips) {
				t.Errorf("batch %d is held: %v", batch, held)
			}
		}
	})
}
