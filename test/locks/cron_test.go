package locks

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// wantHeld checks that a lock's one grant lasts for a time in all, counted from a
// command that began between the grant and now.
func wantHeld(t *testing.T, c *client.Client, hold time.Duration) {
	t.Helper()
	harness.Eventually(t, "the grant to be cut to "+hold.String(), func() error {
		info, err := c.Info(t.Context(), t.Name())
		if err != nil || len(info.Holders) != 1 {
			t.Fatalf("the lock is %+v: %v", info, err)
		}
		h := info.Holders[0]
		if h.Held+h.TTL < hold {
			t.Fatalf("the grant lasts only %v", h.Held+h.TTL)
		}
		if h.TTL > hold {
			return fmt.Errorf("it has %v left", h.TTL)
		}
		return nil
	})
}

func TestTheCronRecipeRunsAShortJobOnce(t *testing.T) {
	t.Parallel()
	const recipe = `latchkey run "$LOCK" --skip-if-held -- echo ran`
	start(t, recipe).ends(0, "ran")
	start(t, recipe).ends(0)
	start(t, recipe).ends(0)
	wantHeld(t, dial(t, shared.Addr), 30*time.Second)
}

func TestTheHoldIsAsLongAsAskedWhateverTheLease(t *testing.T) {
	t.Parallel()
	for name, ttl := range map[string]string{"a shorter lease": "1m", "a longer lease": "10h"} {
		t.Run(name, func(t *testing.T) {
			start(t, `latchkey run "$LOCK" --hold-at-least 1h --ttl `+ttl+` -- false`).ends(1)
			wantHeld(t, dial(t, shared.Addr), time.Hour)
		})
	}
	t.Run("a waiter gets the lock after it", func(t *testing.T) {
		began := time.Now()
		start(t, run+`--hold-at-least 1s -- true; `+run+`-- echo next`).ends(0, "next")
		if waited := time.Since(began); waited < time.Second {
			t.Errorf("both had run after %v", waited)
		}
	})
}

func TestTheHoldOutlastsAKilledRun(t *testing.T) {
	t.Parallel()
	r := start(t, `exec latchkey run "$LOCK" --ttl 1m --hold-at-least 1h -- sh -c 'echo ready; exec sleep 600'`)
	r.expect("ready")
	r.signal(syscall.SIGKILL)
	r.end()
	wantHeld(t, dial(t, shared.Addr), time.Hour)
}

func TestNothingIsHeldWithoutAReason(t *testing.T) {
	t.Parallel()
	c := dial(t, shared.Addr)
	start(t, run+`--skip-if-held --hold-at-least 0 -- true`).ends(0)
	awaitClaims(t, c, t.Name(), 0, 0)
	start(t, run+`--hold-at-least 10ms -- sleep 0.1`).ends(0)
	awaitClaims(t, c, t.Name(), 0, 0)
	start(t, `echo '#!/dev/null' >s; chmod +x s; `+run+`--hold-at-least 1h -- ./s`).ends(126, "cannot run")
	awaitClaims(t, c, t.Name(), 0, 0)
}

func TestTheHoldWorksAtLevel1(t *testing.T) {
	t.Parallel()
	addr := harness.Start(t, 1, "--max-level", "1").Nodes[0].Addr
	launch(t, shell(t, `latchkey run "$LOCK" --hold-at-least 1h -- true`, addr)).ends(0)
	wantHeld(t, dial(t, addr), time.Hour)
}

// slowRenewal is a proxy that delays the first renewal, as a busy network might, and drops the rest.
type slowRenewal struct {
	first          sync.Once
	sent, answered chan struct{}
}

func (p *slowRenewal) serve(near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", shared.Addr)
	if err != nil {
		return
	}
	defer far.Close()
	go func() { _, _ = io.Copy(near, far) }()
	for buffer := make([]byte, 4096); ; {
		n, err := near.Read(buffer)
		if err != nil {
			return
		}
		if request := buffer[:n]; bytes.Contains(request, []byte("LOCK.RENEW")) {
			p.first.Do(func() { p.deliverLate(request, near) })
		} else {
			_, _ = far.Write(request)
		}
	}
}

func (p *slowRenewal) deliverLate(request []byte, near net.Conn) {
	close(p.sent)
	defer close(p.answered)
	time.Sleep(200 * time.Millisecond)
	if far, err := net.Dial("tcp", shared.Addr); err == nil {
		defer far.Close()
		_, _ = far.Write(request)
		reply, _ := bufio.NewReader(far).ReadBytes('\n')
		_, _ = near.Write(reply)
	}
}

func TestNoRenewalOvertakesADelayedRelease(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	proxy := &slowRenewal{sent: make(chan struct{}), answered: make(chan struct{})}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go proxy.serve(near)
		}
	}()
	// A lease that watches for breaks is renewed as soon as it has subscribed.
	lease := lock(t, dial(t, listener.Addr().String()), t.Name(), client.TTL(10*time.Hour), client.WatchBreaks())
	receive(t, "a renewal", proxy.sent)
	if err := lease.UnlockAfter(time.Hour); err != nil {
		t.Fatal(err)
	}
	receive(t, "its answer", proxy.answered)
	if holder := awaitClaims(t, dial(t, shared.Addr), t.Name(), 1, 0).Holders[0]; holder.TTL > time.Hour {
		t.Errorf("the lock is held for %v", holder.TTL)
	}
}
