package fault

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// cause is why a node could not tell its clients what had become of their commands.
// No other fault is an excuse for that: not a partition between nodes, a hung disk, a graceful stop or a removal.
type cause string

const (
	// death is a kill, a loss of power, or an exit over a disk that was made to fail.
	death cause = "death"
	pause cause = "pause"
	// stall is a pause that the schedule did not make, such as one of the whole machine.
	stall cause = "stall"
	// unreachable is a fault of the network between the node and its clients.
	unreachable cause = "unreachable"
	// staleName is a restart of the master after a Sentinel named it, and before the client
	// connected. go-redis waits for every Sentinel's answer, and then acts on the first.
	staleName cause = "stale-name"
)

// shortestStall is how long a node must leave a PING unanswered to count as stalled. It
// is the time that a master which is cut off is allowed for dismissing its clients.
const shortestStall = time.Second

// outage is a time in which a node was silent, counted from the round's start.
type outage struct {
	node        string
	cause       cause
	from, until time.Duration
}

// outages has those of a round.
type outages struct {
	mu  sync.Mutex
	all []outage
	// launches has when each node's processes began.
	launches map[string][]time.Duration
}

func (o *outages) addLaunch(node string, at time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.launches == nil {
		o.launches = map[string][]time.Duration{}
	}
	o.launches[node] = append(o.launches[node], at)
}

func (o *outages) wasLaunched(node string, from, until time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.launches[node], func(at time.Duration) bool { return from <= at && at <= until })
}

func (o *outages) add(out outage) {
	o.begin(out.node, out.cause, out.from)(out.until)
}

// begin adds an outage that lasts until end is called.
func (o *outages) begin(node string, why cause, from time.Duration) (end func(until time.Duration)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := len(o.all)
	o.all = append(o.all, outage{node, why, from, math.MaxInt64})
	return func(until time.Duration) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.all[i].until = until
	}
}

// during returns the cause of an outage of a node between two times, or "". A pause
// looks like a stall as well, so that is the last choice.
func (o *outages) during(node string, from, until time.Duration) (found cause) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, out := range o.all {
		if out.node == node && out.from <= until && from <= out.until && (found == "" || found == stall) {
			found = out.cause
		}
	}
	return found
}

// watchForStalls pings a node, which needs no leader and no disk. Only a long gap between two
// answers on one connection is a stall: a node that is stopping or starting has none.
func (r *round) watchForStalls(node *Node) {
	const interval = 100 * time.Millisecond
	r.spawn(func(*rand.Rand) {
		c := r.connect(node, harness.Patience)
		defer c.close()
		var answeredAt time.Duration
		for sched.Sleep(r.ctx, interval) {
			wasConnected := c.socket != nil
			if _, outcome := c.exchange([]string{"PING"}); outcome != answered {
				c.close()
				continue
			}
			now := r.now()
			if wasConnected && now-answeredAt > interval+shortestStall {
				r.journal.note(answeredAt, "%s answered no PING until %.4f", node.ID, now.Seconds())
				r.outages.add(outage{node.ID, stall, answeredAt, now})
			}
			answeredAt = now
		}
	})
}
