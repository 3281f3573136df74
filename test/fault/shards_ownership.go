package fault

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	slots "github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// moveStep is a step of a move that has just been applied, by the first node to do so.
type moveStep string

const (
	afterFreeze   moveStep = "after the freeze"
	betweenPieces moveStep = "between pieces"
	afterDecision moveStep = "after the decision"
	afterSettling moveStep = "after settling"
)

var moveSteps = []moveStep{afterFreeze, betweenPieces, afterDecision, afterSettling}

// ownership is shown each change of a node's shard.State as it is applied. A step of one shard follows
// only from one that another has applied. So the latest states of all shards must at every moment
// have each slot served once at most, and served or frozen once at least.
type ownership struct {
	round     *round
	busySlots []slots.Slot

	mu sync.Mutex
	// latest has the state of each shard, or nil, as of its entry at an index.
	latest  []*shard.State
	indexes []fsm.Index
	ofNodes map[*Node]*shard.State
	// activated and aborted count the moves of busy slots.
	activated, aborted int
	ambushes           []*ambush
	hasObjected        bool
}

func newOwnership(r *round, busySlots []slots.Slot) *ownership {
	return &ownership{
		round: r, busySlots: busySlots,
		latest: make([]*shard.State, r.Shards), indexes: make([]fsm.Index, r.Shards), ofNodes: map[*Node]*shard.State{},
	}
}

func shardNumber(id shard.ID) (n int) {
	_, _ = fmt.Sscanf(string(id), "%x", &n) // shardID has made it
	return n
}

func (o *ownership) note(node *Node, index fsm.Index, after *shard.State) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ofNodes[node] = after
	n := shardNumber(after.Self)
	if index <= o.indexes[n] {
		return
	}
	before := cmp.Or(o.latest[n], &shard.State{})
	o.latest[n], o.indexes[n] = after, index
	if err := checkOwners(o.latest); err != nil && !o.hasObjected {
		o.hasObjected = true
		o.round.violated("owners", "once %s has applied entry %d, %v", node.ID, index, err)
	}
	o.noteSteps(before, after)
}

func (o *ownership) noteSteps(before, after *shard.State) {
	if out := before.Outgoing; out != nil && (after.Outgoing == nil || after.Moves != before.Moves) {
		switch {
		case !slices.ContainsFunc(o.busySlots, out.Has):
		case after.Map.RunOf(out.First).Owner == after.Self:
			o.aborted++
		default:
			o.activated++
		}
		o.reached(afterSettling, after.Self, out.Owner, before.Moves)
	}
	if out := after.Outgoing; out != nil && after.Moves != before.Moves {
		o.round.journal.note(o.round.now(), "shard %s has frozen %v, with %d bytes", after.Self, out.Range, len(out.Parcel))
		o.reached(afterFreeze, after.Self, out.Owner, after.Moves)
	}
	for _, a := range after.Arrivals {
		switch old := before.ArrivalFrom(a.From); {
		case a.Move == old.Move && a.Decision == old.Decision && len(a.Pieces) == len(old.Pieces):
		case a.Decision == shard.Undecided:
			o.reached(betweenPieces, a.From, after.Self, a.Move)
		default:
			o.reached(afterDecision, a.From, after.Self, a.Move)
		}
	}
}

func (o *ownership) reached(step moveStep, source, target shard.ID, move uint64) {
	o.round.journal.note(o.round.now(), "move %d from shard %s to %s is %s", move, source, target, step)
	o.spring(step, source, "source")
	o.spring(step, target, "target")
}

// checkOwners takes the state of each shard, or nil for one that has not joined.
func checkOwners(states []*shard.State) error {
	var served, kept []slots.Range
	for _, s := range states {
		if s == nil {
			continue
		}
		for _, own := range s.Map.SlotsOf(s.Self) {
			kept = append(kept, own)
			if s.Outgoing == nil || !own.Has(s.Outgoing.First) {
				served = append(served, own)
				continue
			}
			served = append(served, slots.Range{First: own.First, Last: s.Outgoing.First - 1}, slots.Range{First: s.Outgoing.Last + 1, Last: own.Last})
		}
	}
	byFirst := func(a, b slots.Range) int { return cmp.Compare(a.First, b.First) }
	served = slices.DeleteFunc(served, func(r slots.Range) bool { return r.Len() == 0 })
	slices.SortFunc(served, byFirst)
	for i := 1; i < len(served); i++ {
		if common, overlaps := served[i].Within(served[i-1]); overlaps {
			return fmt.Errorf("two shards serve %v", common)
		}
	}
	next := slots.Slot(0)
	for _, r := range slices.SortedFunc(slices.Values(kept), byFirst) {
		if r.First <= next {
			next = max(next, r.Last+1)
		}
	}
	if next < slots.Count {
		return fmt.Errorf("no shard has slot %d", next)
	}
	return nil
}

// state returns nil unless the nth cluster is a shard.
func (o *ownership) state(n int) *shard.State {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest[n]
}

// stateOf returns nil unless a node has known itself to be of a shard.
func (o *ownership) stateOf(node *Node) *shard.State {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ofNodes[node]
}

func (o *ownership) serves(n int, s slots.Slot) bool {
	state := o.state(n)
	return state != nil && state.Serves(s)
}

// server returns the number of the shard that serves a slot, or -1.
func (o *ownership) server(s slots.Slot) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.IndexFunc(o.latest, func(state *shard.State) bool { return state != nil && state.Serves(s) })
}

func (o *ownership) completed() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.activated
}

func (o *ownership) abortedMoves() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.aborted
}

// unrest returns nil if no slot is moving or is to move, and all shards have the same map.
func (o *ownership) unrest() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n, s := range o.latest {
		switch {
		case s == nil:
			return fmt.Errorf("cluster %d is no shard", n)
		case s.Outgoing != nil || len(s.Order.Slots) > 0:
			return fmt.Errorf("shard %s is still moving slots", s.Self)
		case !s.Map.Equal(&o.latest[0].Map):
			return fmt.Errorf("shard %s has the map %v, and the first shard has %v", s.Self, s.Map, o.latest[0].Map)
		}
	}
	return nil
}
