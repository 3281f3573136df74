package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFewClientsAreNeverWaitedFor(t *testing.T) {
	var l linger
	now := time.Now()
	l.landed(fewClients, 0, now)
	if l.holds(1, now, make(signal, 1)) {
		t.Error("the batch waits")
	}
}

func TestABatchLeavesOnceMostClientsAreBack(t *testing.T) {
	var l linger
	now, wake := time.Now(), make(signal, 1)
	l.landed(30, 10, now)
	if !l.holds(35, now, wake) || l.holds(36, now, wake) {
		t.Error("it did not wait for exactly 36 of 40")
	}
}

func TestAWaitInVainEndsByItselfAndIsNotRepeatedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l linger
		began, wake := time.Now(), make(signal, 1)
		l.landed(40, 0, began)
		for l.holds(1, time.Now(), wake) {
			<-wake
		}
		if waited := time.Since(began); waited != longestLinger {
			t.Errorf("it waited for %v", waited)
		}
		for batch := 1; batch <= lingerRest; batch++ {
			l.landed(40, 0, time.Now())
			if held := l.holds(1, time.Now(), wake); held != (batch == lingerRest) {
				t.Errorf("batch %d is held: %v", batch, held)
			}
		}
	})
}
