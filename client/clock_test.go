package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// machine has a boot clock that a test can move on.
type machine struct{ suspended atomic.Int64 }

func (m *machine) now() bootclock.Instant {
	return bootclock.Now().Add(time.Duration(m.suspended.Load()))
}

// suspend does what a suspension does: the boot clock moves on, while Go's monotonic
// clock and its timers stay where they are.
func (m *machine) suspend(d time.Duration) { m.suspended.Add(int64(d)) }

func (m *machine) lockForAnHour(t *testing.T, name string) *client.Lease {
	t.Helper()
	c, err := client.Dial(bootclock.With(t.Context(), m.now), client.Options{Addrs: addrs, Timeout: harness.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	lease, err := c.Lock(t.Context(), t.Name()+name, client.TTL(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lease.Unlock() })
	return lease
}

func TestASuspensionPastTheLeaseEndsIt(t *testing.T) {
	var m machine
	asked, awaited := m.lockForAnHour(t, "asked"), m.lockForAnHour(t, "awaited")
	done := awaited.Context().Done()
	m.suspend(time.Hour)
	if cause := context.Cause(asked.Context()); !errors.Is(cause, client.ErrLost) {
		t.Errorf("on waking, the context's cause is %v", cause)
	}
	if left := time.Until(asked.Expiry()); left > 0 {
		t.Errorf("on waking, the lease has %v left", left)
	}
	select {
	case <-done:
	case <-time.After(harness.Patience):
		t.Error("a goroutine that waited on the context through the suspension was not woken")
	}
}

func TestAShorterSuspensionBringsTheRenewalForward(t *testing.T) {
	var m machine
	lease := m.lockForAnHour(t, "")
	m.suspend(30 * time.Minute)
	select {
	case <-lease.Renewed():
	case <-time.After(harness.Patience):
		t.Error("the renewal that fell due during the suspension was not made")
	}
	if left := time.Until(lease.Expiry()); left < 50*time.Minute || lease.Context().Err() != nil {
		t.Errorf("the lease has %v left, and its context says %v", left, lease.Context().Err())
	}
}
