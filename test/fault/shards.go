package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	slots "github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A round with shards begins as any other, on its first cluster. While the clients work and the
// faults go on, that becomes a shard and the other clusters join it. Each then has a schedule of its
// own, and the workloads' slots move among them. The tool is a program, and cannot run in virtual
// time, so its commands are sent from here.
//
// The nth shard keeps slot n throughout, for the keys that its schedule writes.

const (
	// bulkKey is too large for one piece of a parcel.
	bulkKey, bulkBytes = "{bulk}", 300_000

	movesChecker      = "moves"
	shardPollInterval = 20 * time.Millisecond
)

// deployment is the operator of a round's shards.
type deployment struct {
	*round
	ownership *ownership
	// busySlots has those that the workloads use.
	busySlots []slots.Slot
	// joined is how many of the clusters, from the first on, clients and faults may go to.
	joined atomic.Int64
	// redirects counts the MOVED that clients have got.
	redirects atomic.Int64
	isDone    atomic.Bool
}

func newDeployment(r *round) *deployment {
	d := &deployment{round: r, busySlots: []slots.Slot{slots.Of(bulkKey)}}
	for _, w := range workloads {
		if w.tag != "" && r.runs(w.name) {
			d.busySlots = append(d.busySlots, slots.Of(w.tag))
		}
	}
	d.ownership = newOwnership(r, d.busySlots)
	d.joined.Store(1)
	return d
}

func shardID(n int) shard.ID { return shard.ID(fmt.Sprintf("%02x", n)) }

// tagOf returns a tag that is in a slot.
func tagOf(s slots.Slot) string {
	for n := 0; ; n++ {
		if tag := "{" + strconv.Itoa(n) + "}"; slots.Of(tag) == s {
			return tag
		}
	}
}

func (d *deployment) start() {
	d.inspector().retry("SETRANGE", bulkKey, strconv.Itoa(bulkBytes), bulkKey)
	d.spawn(func(random *rand.Rand) {
		defer d.isDone.Store(true)
		sched.Sleep(d.ctx, between(random, time.Second, 3*time.Second))
		d.form(random, func(n int) slots.Range { return slots.Range{First: slots.Slot(n), Last: slots.Slot(n)} })
		for (d.now() < d.Duration || d.ownership.completed() == 0) && !d.trial.Failed() && d.think(random, 1) {
			d.moveAround(random, oneOf(random, d.busySlots...), random.IntN(d.Shards))
		}
	})
}

// form makes shards of the clusters, and gives each of the new ones its first slots.
func (d *deployment) form(random *rand.Rand, share func(n int) slots.Range) {
	knows := func(n int) bool {
		first := d.ownership.state(0)
		return first != nil && len(first.Map.Shard(shardID(n)).Members) > 0
	}
	d.repeatUntil(func() bool { return knows(0) }, func() { d.send(random, 0, "INIT", string(shardID(0)), "d") })
	for n := 1; n < d.Shards; n++ {
		d.repeatUntil(func() bool { return d.ownership.state(n) != nil }, func() {
			d.send(random, n, "JOIN", string(shardID(n)), d.ownership.state(0).Map.Marshal())
		})
	}
	for n := 1; n < d.Shards; n++ {
		d.repeatUntil(func() bool { return d.ownership.serves(n, share(n).Last) }, func() {
			if knows(n) && len(d.ownership.state(0).Order.Slots) == 0 {
				d.order(random, 0, n, share(n))
			}
		})
		d.joined.Store(int64(n + 1))
	}
}

func (d *deployment) repeatUntil(isDone func() bool, try func()) {
	for d.ctx.Err() == nil && !isDone() {
		try()
		sched.Sleep(d.ctx, shardPollInterval)
	}
}

// moveAround orders a move of a slot, and often of its neighbours, to the nth shard or else away from it.
func (d *deployment) moveAround(random *rand.Rand, s slots.Slot, n int) {
	if d.ctx.Err() != nil || d.joined.Load() < int64(d.Shards) {
		return
	}
	from, to := d.ownership.server(s), n
	if from == n {
		to = (n + 1 + random.IntN(d.Shards-1)) % d.Shards
	}
	reach := func() slots.Slot { return slots.Slot(random.IntN(oneOf(random, 1, 100, 400))) }
	if from >= 0 {
		d.order(random, from, to, slots.Range{First: max(s-reach(), slots.Slot(d.Shards)), Last: min(s+reach(), slots.All.Last)})
	}
}

func (d *deployment) order(random *rand.Rand, from, to int, r slots.Range) {
	d.send(random, from, "MOVE", string(shardID(to)), strconv.Itoa(int(r.First)), strconv.Itoa(int(r.Last)))
}

// send tries a RAFT.SHARD once, on any machine of the nth cluster.
func (d *deployment) send(random *rand.Rand, n int, args ...string) {
	c := d.connect(oneOf(random, d.schedules[n].Nodes()...), hasty)
	defer c.close()
	res := c.record(append([]string{"RAFT.SHARD"}, args...))
	// Two new shards may have yet to hear of each other.
	if res.outcome == answered && res.Type == '-' && !strings.Contains(res.Text, "the target must be another shard") {
		d.violated("replies", "%s answered RAFT.SHARD %s with %s", c.node.ID, args[0], res.Text)
	}
}

// runSchedules runs that of each cluster from when it has joined. It then waits for the moves to end.
func (d *deployment) runSchedules(ctx context.Context) {
	var running sync.WaitGroup
	var finished atomic.Int64
	for n, s := range d.schedules {
		running.Go(func() {
			sched.Poll(ctx, shardPollInterval, d.Duration, func() bool { return d.joined.Load() > int64(n) })
			s.run(ctx)
			finished.Add(1)
		})
	}
	running.Wait()
	if finished.Load() < int64(d.Shards) {
		d.trial.Fatalf("the round cannot go on without every shard")
	}
	began := time.Now()
	if !sched.Poll(ctx, shardPollInterval, harness.Patience, d.isDone.Load) {
		d.violated(movesChecker, "no slot that the clients use has moved")
	}
	var unrest error
	sched.Poll(ctx, shardPollInterval, harness.Patience, func() bool {
		unrest = d.ownership.unrest()
		return unrest == nil
	})
	if unrest != nil && !d.trial.Failed() {
		d.violated(movesChecker, "%v after the last fault, %v", time.Since(began), unrest)
	}
}

// check counts the moves, as far as clients have been sent after them.
func (d *deployment) check() int {
	if end := d.inspector().retry("GETRANGE", bulkKey, strconv.Itoa(bulkBytes), "-1").Text; end != bulkKey {
		d.violated(movesChecker, "%s ends with %.64q", bulkKey, end)
	}
	d.report.Moves, d.report.AbortedMoves = d.ownership.completed(), d.ownership.abortedMoves()
	return min(d.report.Moves, int(d.redirects.Load()))
}

// find returns the machines of the cluster that has a client address, and the one that has it.
func (r *round) find(address string) (cluster []*Node, _ *Node) {
	for _, s := range r.schedules {
		if i := slices.IndexFunc(s.Nodes(), func(node *Node) bool { return node.Addr == address }); i >= 0 {
			return s.Nodes(), s.Nodes()[i]
		}
	}
	return nil, nil
}
