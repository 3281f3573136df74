package sdk

import (
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// outlasting is a lease that bears an election on a loaded machine.
const outlasting = 6_000

func TestAClientOutlivesALeaderThatIsKilled(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	outlive(t, cluster, cluster.Leader(), (*harness.Node).Kill)
}

func TestLongAClientOutlivesAFollowerThatIsKilled(t *testing.T) {
	harness.Long(t)
	cluster := harness.Start(t, 3)
	outlive(t, cluster, cluster.Followers()[0], (*harness.Node).Kill)
}

func TestLongAClientOutlivesALeaderThatIsPaused(t *testing.T) {
	harness.Long(t)
	cluster := harness.Start(t, 3)
	outlive(t, cluster, cluster.Leader(), (*harness.Node).Pause)
}

func TestLongAClientOutlivesAFollowerThatIsCutOff(t *testing.T) {
	harness.Long(t)
	cluster := rig.Start(t, 3, rig.Options{})
	outlive(t, cluster.Cluster, cluster.Followers()[0], func(n *harness.Node) { cluster.Isolate(n) })
	cluster.Heal()
	cluster.Converge()
}

// outlive has a holder, the first waiter and an observer of each driver on a node that
// fails. Each has a client of its own, so that none is led away by another.
func outlive(t *testing.T, cluster *harness.Cluster, node *harness.Node, fail func(*harness.Node)) {
	others, failed := cluster.Others(node), make(chan struct{})
	addrs, steady := []string{node.Addr, others[0].Addr, others[1].Addr}, others[0]
	playTogether(t, func(s scene, ready func()) {
		holding, waiting, observing, unharmed := s.connect(addrs...), s.connect(addrs...), s.connect(addrs...), s.connect(steady.Addr)
		holder := holding.lock(fields{"ttl": outlasting, "note": "holder"})
		first := waiting.ask(fields{"note": "first"})
		s.claims(steady, s.Name(), 1, 1)
		second := unharmed.ask(fields{"note": "second"})
		s.claims(steady, s.Name(), 1, 2)
		observer := observing.observe()
		observer.sees(leading("holder", holder))

		ready()
		<-failed
		// By then the cluster has also dropped whatever still waits through that node.
		time.Sleep(millis(outlasting))
		holder.held().gives(true)
		holder.do("INCR", s.Name()).gives(1)
		s.want("the head of the queue", s.claims(steady, s.Name(), 1, 2).Waiters[0].Note, "first")
		holder.unlock()
		observer.sees(leading("first", first))
		first.unlock()
		second.unlock()
	}, func() {
		defer close(failed)
		fail(node)
	})
}
