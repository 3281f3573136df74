package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// move is some slots that go from one shard to another, and what was seen each time that they did.
type move struct {
	slots slot.Range
	// isAlone leaves the source with no keys in its other slots.
	isAlone bool

	keys, staying                    int
	took, held, usual, during, ratio samples
	errors                           int
}

func measureMoves(r *run, opts options) {
	fmt.Printf("\nMoves: slots go from a shard of three nodes to another. One client keeps asking for a slot that is about to move.\n")
	fmt.Printf("%d others, on all nodes, each send a SET or GET to a slot that stays, every %v. These are medians over %d pairs of shards.\n\n",
		bystanders, bystanderPause, opts.Repeats)
	few, many := slot.Range{First: 1, Last: slot.Count / 32}, slot.Range{First: 1, Last: slot.Count / 8}
	moves := []*move{{slots: few}, {slots: many}, {slots: many, isAlone: true}}
	for range opts.Repeats {
		for _, m := range moves {
			r.apart(func(r *run) { m.measure(r, opts) })
		}
	}
	rows := []string{"keys moved\tkeys left\ttook s\tus each key\tmoving p99 ms\tothers' usual p99 ms\tp99 ms\tratio\terrors"}
	for _, m := range moves {
		rows = append(rows, fmt.Sprintf("%d\t%d\t%s\t%.1f\t%s\t%.1f\t%.1f\t%s\t%d", m.keys, m.staying, m.took.spread(2), m.took.median()*1e6/float64(m.keys),
			m.held.spread(1), m.usual.median(), m.during.median(), m.ratio.spread(1), m.errors))
	}
	printTable(rows)
}

func (m *move) measure(r *run, opts options) {
	shards := startShards(r, opts, 2)
	source, target := shards[0], shards[1]
	fill(r, source.Leader().Addr, m.data, opts.Size)
	shards.Join()
	moveSlots(r, shards, slot.Range{}, target) // for the target's bystanders
	awaitQuiet(r, opts, source)
	tags := slotTags()
	seat := func(client int) (*harness.Cluster, string) {
		if client%2 == 0 {
			return source, tags[slot.Count-1]
		}
		return target, tags[0]
	}

	c := chaser{run: r, source: dial(r, source.Leader().Addr), target: dial(r, target.Leader().Addr), tags: tags, ahead: m.slots}
	stop := inBackground(r, c.request)
	usual, usualErrors := witnessAt(r, seat, func() { time.Sleep(opts.usualTime()) })
	during, errors := witnessAt(r, seat, func() {
		start := time.Now()
		moveSlots(r, shards, m.slots, target)
		m.took = append(m.took, time.Since(start).Seconds())
	})
	stop()
	if len(c.waits) == 0 {
		r.Fatalf("no command met a moving slot")
	}
	m.keys, m.staying = keysOf(r, target)-bystanders/2, keysOf(r, source)-bystanders/2
	m.held, m.errors = append(m.held, millis(summarize(c.waits, time.Second).P99)), m.errors+usualErrors+errors
	m.usual, m.during = append(m.usual, millis(usual.P99)), append(m.during, millis(during.P99))
	m.ratio = append(m.ratio, millis(during.P99)/millis(usual.P99))
}

func (m *move) data(from, to int) []command {
	mset := command{"MSET"}
	for i := from; i < to; i++ {
		if key := keyName(i); !m.isAlone || m.slots.Has(slot.Of(key)) {
			mset = append(mset, key, value)
		}
	}
	if len(mset) == 1 {
		return nil
	}
	return []command{mset}
}

func keysOf(r *run, cluster *harness.Cluster) int {
	return int(r.number(cluster.Leader().Do("DBSIZE").Text))
}

// chaser asks for the next slot to move until that has gone, so that it meets each freeze near its beginning.
type chaser struct {
	run            *run
	source, target *conn
	tags           []string
	ahead          slot.Range
	// served is when the source last answered for the first slot ahead.
	served time.Time
	// waits are from the source's last answer for a slot to the target's first.
	waits []time.Duration
}

func (c *chaser) request() {
	// The stride leaves it time to get ahead of the next move.
	const rest, stride = time.Millisecond, 16
	if c.ahead.Len() <= 0 {
		time.Sleep(rest)
		return
	}
	get := command{"GET", c.tags[c.ahead.First]}
	_, err := c.source.do(get)
	if err == nil {
		c.served = time.Now()
		time.Sleep(rest)
		return
	}
	if strings.Contains(err.Error(), "MOVED") {
		_, err = c.target.do(get)
	}
	if err != nil {
		c.run.Errorf("on a moving slot: %v", err)
	}
	if !c.served.IsZero() {
		c.waits = append(c.waits, time.Since(c.served))
	}
	c.served, c.ahead.First = time.Time{}, c.ahead.First+stride
}

// slotTags returns a {tag} for each slot.
func slotTags() []string {
	tags := make([]string, slot.Count)
	for i, missing := 0, len(tags); missing > 0; i++ {
		if tag := fmt.Sprintf("{%d}", i); tags[slot.Of(tag)] == "" {
			tags[slot.Of(tag)] = tag
			missing--
		}
	}
	return tags
}

// startShards starts clusters that are yet to be joined.
func startShards(r *run, opts options, count int) (shards harness.Shards) {
	for range count {
		shards = append(shards, startCluster(r, opts, direct))
	}
	return shards
}

// moveSlots may take longer than the harness would wait.
func moveSlots(r *run, shards harness.Shards, slots slot.Range, to *harness.Cluster) {
	var output strings.Builder
	cmd := shards.Command("shard", "move", slots.String(), "--to", to.Nodes[0].Addr)
	cmd.Stdout, cmd.Stderr = &output, &output
	tool := harness.Spawn(r, cmd)
	await(r, "the slots to move", func() bool { return !tool.Running() })
	if tool.Wait() != 0 {
		r.Fatalf("the move has failed: %s", &output)
	}
}
