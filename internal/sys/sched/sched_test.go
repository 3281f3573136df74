package sched

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestVirtualTimePassesWhileAGateIsContended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate Gate
		var holders sync.WaitGroup
		began := time.Now()
		for range 3 {
			holders.Go(func() {
				gate.Lock()
				defer gate.Unlock()
				time.Sleep(time.Hour)
			})
		}
		holders.Wait()
		if took := time.Since(began); took != 3*time.Hour {
			t.Errorf("three holders of an hour each took %v", took)
		}
	})
}

func TestPollEndsWithItsConditionOrItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for timeout, want := range map[time.Duration]bool{time.Hour: true, time.Second: false} {
			began := time.Now()
			if got := Poll(t.Context(), time.Second, timeout, func() bool { return time.Since(began) >= time.Minute }); got != want {
				t.Errorf("with a timeout of %v it gives %v", timeout, got)
			}
		}
	})
}
