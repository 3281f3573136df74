package locks

import (
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/relay"
)

const proxyIdleLimit = 10 * time.Second

// startProxy is a relay that drops idle connections, with a close or without a word.
func startProxy(t *testing.T, silently bool) *relay.Relay {
	r := relay.Start(t, shared.Addr, nil)
	r.DropIdle(proxyIdleLimit, silently)
	return r
}

func TestLongAProxyThatDropsIdleConnectionsDoesNoHarm(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for name, silently := range map[string]bool{"closing": false, "silently": true} {
		t.Run(name+" to a waiter", func(t *testing.T) {
			t.Parallel()
			c := dial(t, shared.Addr)
			holder := lock(t, c, t.Name())
			first := launch(t, shell(t, `latchkey run "$LOCK" --wait forever --note first -- echo ran`, startProxy(t, silently).Addr))
			awaitClaims(t, c, t.Name(), 1, 1)
			second := queue(t, c, t.Name(), client.Note("second"))
			awaitClaims(t, c, t.Name(), 1, 2)
			time.Sleep(proxyIdleLimit + 2*time.Second)
			want(t, awaitClaims(t, c, t.Name(), 1, 2).Waiters[0].Note, "first")
			unlock(t, holder)
			first.ends(0, "ran")
			unlock(t, receive(t, "the second waiter's turn", second))
		})
		t.Run(name+" to a holder", func(t *testing.T) {
			t.Parallel()
			lease := lock(t, dial(t, startProxy(t, silently).Addr), t.Name(), client.WatchBreaks())
			time.Sleep(proxyIdleLimit + 2*time.Second)
			want(t, lease.Do(t.Context(), "SET", t.Name(), "v").Val(), "OK")
			start(t, `latchkey break "$LOCK"`).ends(0, "Ended 1 grant")
			receive(t, "word of the break", lease.Context().Done())
		})
	}
}
