package locks

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/relay"
)

func TestUnlockEndsALeaseForGood(t *testing.T) {
	t.Parallel()
	lease := lock(t, dial(t, shared.Addr), t.Name())
	unlock(t, lease)
	wantError(t, context.Cause(lease.Context()), client.ErrUnlocked)
	wantError(t, lease.Do(t.Context(), "INCR", t.Name()).Err(), client.ErrUnlocked)
	unlock(t, lease)
}

func TestALockThatIsGivenUpLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	c := dial(t, shared.Addr)
	holder := lock(t, c, t.Name())
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := c.LockAll(ctx, []string{t.Name() + ":free", t.Name()})
		failed <- err
	}()
	awaitClaims(t, c, t.Name(), 1, 1)
	cancel()
	wantError(t, receive(t, "Lock to return", failed), context.Canceled)
	_, err := c.Lock(t.Context(), t.Name(), client.Wait(time.Millisecond))
	wantError(t, err, client.ErrHeld)
	unlock(t, holder)
	awaitClaims(t, c, t.Name(), 0, 0)
	awaitClaims(t, c, t.Name()+":free", 0, 0)
}

func TestCloseEndsLeasesAndReleasesNothing(t *testing.T) {
	t.Parallel()
	c := dial(t, shared.Addr)
	lease := lock(t, c, t.Name(), client.WatchBreaks())
	c.Close()
	wantError(t, context.Cause(lease.Context()), client.ErrClosed)
	_, err := c.TryLock(t.Context(), t.Name())
	wantError(t, err, client.ErrClosed)
	want(t, lease.Unlock(), client.ErrClosed.Error())
	info, _ := dial(t, shared.Addr).Info(t.Context(), t.Name())
	want(t, len(info.Holders), "1")
}

func TestABurstOfGuardedCallsSharesAFewConnections(t *testing.T) {
	t.Parallel()
	var dials atomic.Int64
	c, err := client.Dial(t.Context(), client.Options{
		Addrs: []string{shared.Addr},
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	lease := lock(t, c, t.Name(), client.TTL(time.Hour))
	var calls sync.WaitGroup
	for range 1000 {
		calls.Go(func() { lease.Do(t.Context(), "INCR", t.Name()) })
	}
	calls.Wait()
	want(t, lease.Do(t.Context(), "GET", t.Name()).Val(), "1000")
	if dials.Load() > 500 {
		t.Errorf("1000 calls made %d connections", dials.Load())
	}
}

func TestWrongOptionsAreErrorsAtOnce(t *testing.T) {
	t.Parallel()
	c := dial(t, shared.Addr)
	for text, options := range map[string][]client.LockOption{
		"the TTL is 1ms":          {client.TTL(time.Millisecond)},
		"LIMIT must be":           {client.Limit(0)},
		"cannot be used together": {client.Limit(2), client.Shared()},
		"owner must not be empty": {client.Owner("")},
		"note must be at most":    {client.Note(strings.Repeat("x", 2000))},
	} {
		if _, err := c.Lock(t.Context(), t.Name(), options...); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("the error is %v, want %q in it", err, text)
		}
	}
	awaitClaims(t, c, t.Name(), 0, 0)
}

func TestANodeOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	own := harness.Start(t, 1).Nodes[0]
	id := own.Info("raft")["raft_cluster_id"]
	_, err := client.Dial(t.Context(), client.Options{Addrs: []string{shared.Addr}, ClusterID: id})
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "not to "+id) {
		t.Fatal(err)
	}

	// With no id given, it is that of the node that answers first.
	stranger := relay.Start(t, shared.Addr, nil)
	stranger.Silent.Store(true)
	c := dial(t, own.Addr, stranger.Addr)
	stranger.Silent.Store(false)
	own.Kill()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = c.TryLock(ctx, t.Name())
	wantError(t, err, context.DeadlineExceeded)
}

func TestDialWaitsForAClusterThatIsBeingFounded(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 2)
	c.Nodes[0].Start()
	_, err := client.Dial(t.Context(), client.Options{Addrs: c.Addrs(), Timeout: time.Second})
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "has yet to found or join") {
		t.Fatal(err)
	}

	dialled := make(chan error, 1)
	go func() {
		early, err := client.Dial(t.Context(), client.Options{Addrs: c.Addrs()})
		if err == nil {
			early.Close()
		}
		dialled <- err
	}()
	c.Nodes[1].Start()
	if err := <-dialled; err != nil {
		t.Fatal(err)
	}
}
