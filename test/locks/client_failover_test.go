package locks

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestAClientOutlivesItsNode(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	outlive(t, cluster, cluster.Leader(), (*harness.Node).Kill)
}

func TestLongAClientOutlivesItsNodeHoweverThatFails(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	cluster := rig.Start(t, 3, rig.Options{})
	outlive(t, cluster.Cluster, cluster.Followers()[0], (*harness.Node).Kill)
	cluster.Start()

	leader := cluster.Leader()
	outlive(t, cluster.Cluster, leader, (*harness.Node).Pause)
	leader.Resume()

	outlive(t, cluster.Cluster, cluster.Followers()[0], func(n *harness.Node) { cluster.Isolate(n) })
	cluster.Heal()
	cluster.Converge()
}

// outlive has a holder, the first waiter and an observer on a node that fails.
func outlive(t *testing.T, cluster *harness.Cluster, node *harness.Node, fail func(*harness.Node)) {
	t.Helper()
	const ttl = 6 * time.Second
	name, others := t.Name(), cluster.Others(node)
	moving := func() *client.Client { return dial(t, node.Addr, others[0].Addr, others[1].Addr) }
	steady := dial(t, others[0].Addr)
	holder := lock(t, moving(), name, client.TTL(ttl))
	first := queue(t, moving(), name, client.Note("first"))
	awaitClaims(t, steady, name, 1, 1)
	second := queue(t, steady, name, client.Note("second"))
	awaitClaims(t, steady, name, 1, 2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	leaders := observe(ctx, moving().Election(name))
	want(t, receive(t, "the leader", leaders).Token, strconv.FormatInt(holder.Token(), 10))

	fail(node)
	// By then the cluster has dropped whatever still waits through that node.
	for failed := time.Now(); time.Since(failed) < 3*time.Second; {
		receive(t, "a renewal", holder.Renewed())
	}
	unlock(t, holder)
	select {
	case lease := <-first:
		want(t, receive(t, "the next leader", leaders).Value, "first")
		unlock(t, lease)
	case <-second:
		t.Fatal("the first waiter lost its place")
	case <-time.After(harness.Patience):
		t.Fatal("nobody got the lock")
	}
	unlock(t, receive(t, "the second waiter's turn", second))
}

func observe(ctx context.Context, election *client.Election) <-chan client.Leader {
	leaders := make(chan client.Leader)
	go func() {
		for leader := range election.Observe(ctx) {
			select {
			case leaders <- leader:
			case <-ctx.Done():
			}
		}
	}()
	return leaders
}
