package locks

import (
	"fmt"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestRunFollowsItsLockToAnotherShard(t *testing.T) {
	t.Parallel()
	shards := harness.StartClusters(t, 1, 1)
	source, target := shards[0].Nodes[0], shards[1].Nodes[0]
	c := dial(t, source.Addr)
	// No renewal falls due, so the holder has only its subscription to hear of the move by.
	holder := launch(t, shell(t, `exec latchkey run "$LOCK" --ttl 1h -- sh -c 'echo token $LATCHKEY_TOKEN; exec sleep 600'`, source.Addr))
	last := holder.pid("token")
	var waiters []*runner
	for i := range 2 {
		waiters = append(waiters, launch(t, shell(t, `exec latchkey run "$LOCK" --ttl 1h --wait forever -- sh -c 'echo token $LATCHKEY_TOKEN'`, source.Addr)))
		awaitClaims(t, c, t.Name(), 1, i+1)
	}

	shards.Join()
	shards.Must("shard", "move", fmt.Sprint(slot.Of(t.Name())), "--to", target.Addr)
	awaitClaims(t, c, t.Name(), 1, 2)
	shards.Must("break", t.Name())
	holder.expect("it was broken")
	for i, waiter := range waiters {
		token := waiter.pid("token")
		if output, status := waiter.end(); token <= last || status != 0 {
			t.Errorf("waiter %d has token %d after %d, and ends with status %d: %s", i, token, last, status, output)
		}
		last = token
	}
	awaitClaims(t, c, t.Name(), 0, 0)
}
