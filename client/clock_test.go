package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func lockForAnHour(t *testing.T, name string) *client.Lease {
	t.Helper()
	c, err := client.Dial(t.Context(), client.Options{Addrs: addrs, Timeout: harness.Patience})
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
	asked, awaited := lockForAnHour(t, "asked"), lockForAnHour(t, "awaited")
	done := awaited.Context().Done()
	client.Suspend(time.Hour)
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
	lease := lockForAnHour(t, "")
	client.Suspend(30 * time.Minute)
	select {
	case <-lease.Renewed():
	case <-time.After(harness.Patience):
		t.Error("the renewal that fell due during the suspension was not made")
	}
	if left := time.Until(lease.Expiry()); left < 50*time.Minute || lease.Context().Err() != nil {
		t.Errorf("the lease has %v left, and its context says %v", left, lease.Context().Err())
	}
}
