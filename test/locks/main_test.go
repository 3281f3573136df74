package locks

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// shared is a node for the tests that do it no harm. Each names its locks after itself.
var shared *harness.Node

// forever is a lease that no test outlasts, however loaded the machine is.
const forever = 10 * time.Minute

func TestMain(m *testing.M) {
	// These tests mostly wait for leases to end, so more can run than there are cores.
	_ = flag.Set("test.parallel", "8")
	// Under nohup or &, every child would ignore these too, unless they are caught.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	harness.Main(m, func(t harness.T) { shared = harness.Start(t, 1).Nodes[0] })
}

func dial(t *testing.T, addrs ...string) *client.Client {
	t.Helper()
	c, err := client.Dial(t.Context(), client.Options{Addrs: addrs, Timeout: harness.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func lock(t *testing.T, c *client.Client, name string, options ...client.LockOption) *client.Lease {
	t.Helper()
	return receive(t, "the lock", queue(t, c, name, options...))
}

// queue asks for a lock in the background.
func queue(t *testing.T, c *client.Client, name string, options ...client.LockOption) <-chan *client.Lease {
	granted, done := make(chan *client.Lease, 1), make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		lease, err := c.Lock(t.Context(), name, append([]client.LockOption{client.TTL(forever)}, options...)...)
		if err == nil {
			granted <- lease
		} else if !errors.Is(err, context.Canceled) {
			t.Errorf("locking %s: %v", name, err)
		}
	}()
	return granted
}

func unlock(t *testing.T, lease *client.Lease) {
	t.Helper()
	if err := lease.Unlock(); err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(harness.Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// awaitClaims waits until a lock has so many holders and waiters.
func awaitClaims(t *testing.T, c *client.Client, name string, holders, waiters int) (info client.Info) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d holders and %d waiters", holders, waiters), func() (err error) {
		if info, err = c.Info(t.Context(), name); err == nil && (len(info.Holders) != holders || len(info.Waiters) != waiters) {
			err = fmt.Errorf("there are %d and %d", len(info.Holders), len(info.Waiters))
		}
		return err
	})
	return info
}

// want compares a value as it prints.
func want[T any](t *testing.T, got T, printed string) {
	t.Helper()
	if fmt.Sprint(got) != printed {
		t.Fatalf("got %v, want %s", got, printed)
	}
}

func wantError(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("the error is %v, want %v", err, kind)
	}
}
