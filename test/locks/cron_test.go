package locks

import (
	"fmt"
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

// A lease that watches for breaks is renewed as soon as it has subscribed.
func TestNoRenewalOvertakesADelayedRelease(t *testing.T) {
	t.Parallel()
	c := dial(t, shared.Addr)
	names := make([]string, 300)
	for i := range names {
		names[i] = fmt.Sprint(t.Name(), i)
		lease := lock(t, c, names[i], client.TTL(10*time.Hour), client.WatchBreaks())
		time.Sleep(time.Duration(i) * 5 * time.Microsecond)
		if err := lease.UnlockAfter(time.Hour); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range names {
		if holder := awaitClaims(t, c, name, 1, 0).Holders[0]; holder.TTL > time.Hour {
			t.Fatalf("%s is held for %v", name, holder.TTL)
		}
	}
}
