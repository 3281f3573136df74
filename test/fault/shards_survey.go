package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	slots "github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	// spreadLimit is how soon every node must know of a change to the map.
	spreadLimit = 2 * time.Second
	// A survey times surveyTrials of each kind of change, and counts traffic for idleTime.
	surveyTrials = 3
	idleTime     = 5 * time.Second
)

// survey measures how fast the map spreads, and what idle nodes send before and after they are shards.
func (d *deployment) survey() {
	random := rand.New(rand.NewPCG(d.Seed, 5))
	d.measureIdle("before its cluster is a shard")
	share := func(n int) slots.Range {
		return slots.Range{First: slots.Slot(n * slots.Count / d.Shards), Last: slots.Slot((n+1)*slots.Count/d.Shards - 1)}
	}
	for n, s := range d.schedules {
		s.tag = tagOf(share(n).First)
	}
	d.form(random, share)
	d.awaitRest()
	d.measureIdle(fmt.Sprintf("among %d shards", d.Shards))
	d.timeSpread("a slot's new owner, from its activation", func(n int) func(*shard.Map) bool { return d.moveOne(random, n) })
	d.timeSpread("a slot's new owner, which reaches no other shard than the source", func(n int) func(*shard.Map) bool {
		far := only(d.machines(), func(node *Node) bool {
			return !slices.Contains(d.schedules[n].Nodes(), node) && !slices.Contains(d.schedules[0].Nodes(), node)
		})
		eachPair(d.schedules[n].Nodes(), far, d.schedules[n].Block)
		return d.moveOne(random, n)
	})
	d.timeSpread("a new master, from the kill of the last", func(n int) func(*shard.Map) bool {
		old := d.ownership.state(n).Own().Members[0].Address
		_, master := d.find(old)
		d.schedules[n].kill([]*Node{master})
		return func(m *shard.Map) bool { return m.Shard(shardID(n)).Members[0].Address != old }
	})
}

func (d *deployment) awaitRest() {
	harness.Eventually(d.trial, "the shards to rest", d.ownership.unrest)
}

func (d *deployment) measureIdle(when string) {
	sent := func() (each []Traffic) {
		for _, node := range d.machines() {
			each = append(each, d.simulation.Sent(node))
		}
		return each
	}
	time.Sleep(2 * time.Second) // for the last retries to end
	before := sent()
	time.Sleep(idleTime)
	var all, most Traffic
	for i, after := range sent() {
		messages, bytes := after.Messages-before[i].Messages, after.Bytes-before[i].Bytes
		all = Traffic{all.Messages + messages, all.Bytes + bytes}
		most = Traffic{max(most.Messages, messages), max(most.Bytes, bytes)}
	}
	perSecond := func(t Traffic, nodes int) string {
		seconds := idleTime.Seconds() * float64(nodes)
		return fmt.Sprintf("%.1f messages and %.0f bytes", float64(t.Messages)/seconds, float64(t.Bytes)/seconds)
	}
	d.noteFinding("%s, an idle node sends %s a second, and at most %s", when, perSecond(all, len(before)), perSecond(most, 1))
}

// moveOne gives the nth shard one of the first one's slots. It returns once that is activated.
func (d *deployment) moveOne(random *rand.Rand, n int) (knows func(*shard.Map) bool) {
	moved := d.ownership.state(0).Map.SlotsOf(shardID(0))[0].Last
	d.order(random, 0, n, slots.Range{First: moved, Last: moved})
	if !sched.Poll(d.ctx, time.Millisecond, harness.Patience, func() bool { return d.ownership.serves(n, moved) }) {
		d.trial.Fatalf("slot %d has not moved", moved)
	}
	return func(m *shard.Map) bool { return m.RunOf(moved).Owner == shardID(n) }
}

// timeSpread makes a change to some shards in turn, and waits until every running node has applied the news.
func (d *deployment) timeSpread(what string, change func(n int) (knows func(*shard.Map) bool)) {
	var worst time.Duration
	for range surveyTrials {
		n := 1 + d.seeds.IntN(d.Shards-1)
		knows, began := change(n), time.Now()
		sched.Poll(d.ctx, time.Millisecond, harness.Patience, func() bool {
			return !slices.ContainsFunc(d.machines(), func(node *Node) bool { return node.Up() && !knows(&d.ownership.stateOf(node).Map) })
		})
		worst = max(worst, time.Since(began))
		d.schedules[n].endFaults()
		d.schedules[n].awaitRecovery()
		time.Sleep(time.Second)
		d.awaitRest()
	}
	d.noteFinding("every node knows within %v of %s", worst, what)
	if worst > spreadLimit {
		d.violated("spread", "it was %v before every node knew of %s", worst, what)
	}
}

func (d *deployment) noteFinding(format string, args ...any) {
	d.report.Findings = append(d.report.Findings, fmt.Sprintf(format, args...))
}
