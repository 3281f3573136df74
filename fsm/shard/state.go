// Package shard is what a cluster keeps in its log once it shares the slots with others: which
// slots are its own, what it has heard of the other shards, and how far each move has got.
//
// A move takes a few slots from a source to a target, in steps that each shard logs:
//
//  1. The source freezes the slots. It packs all that they hold into a parcel, and serves them no more.
//  2. The target receives the parcel in numbered pieces.
//  3. The target decides: with the last piece it activates the slots, unless it has aborted before.
//  4. The source settles the move by that decision. It drops the parcel, or else unpacks it again.
//
// No step depends on a timer. The target remembers its last decision for each source, and a source
// begins no move before it has settled the last. So every step is safe to repeat, and a slot is
// served by one shard, or for a moment by none.
package shard

import (
	"slices"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// State never changes once it is made, so forks and snapshots share it. Its methods return the next.
type State struct {
	Self ID
	Map  Map

	// Order is what the shard has been told to give away, and Failure is why the last order ended early.
	Order   Order
	Failure string
	// Moves counts those that it has begun. The last is Outgoing until it is settled.
	Moves    uint64
	Outgoing *Outgoing
	// Arrivals has the last move from each source.
	Arrivals []Arrival
}

// Order is some slots that are to go to a shard, under an epoch. With no slots there is no order.
type Order struct {
	To    ID
	Slots []slot.Range
	Epoch uint64
}

// Outgoing is some frozen slots. The Run is as it will be if the target activates them.
type Outgoing struct {
	Run
	Parcel string
}

// Arrival is a move as its target knows it.
type Arrival struct {
	From ID
	// Move is the source's count of Moves.
	Move uint64
	// Pieces is only appended to, and is dropped with the decision.
	Pieces   []string
	Decision Decision
	// Reason is why the move was aborted.
	Reason string
}

// Decision is the target's, and stands for good.
type Decision int

// The numbers are part of the formats.
const (
	Undecided Decision = iota
	Activated
	Aborted
	decisions
)

// First returns the State of a shard that has every slot.
func First(self ID, deployment string) *State {
	return Joining(self, Map{Deployment: deployment, Runs: []Run{{slot.All, self, 1}}})
}

// Joining returns the State of a shard that is not in a Map yet.
func Joining(self ID, m Map) *State { return &State{Self: self, Map: m.with(Shard{ID: self})} }

// Served returns the slots that Serves. A cluster that is no shard has none.
func (s *State) Served() *slot.Set {
	if s == nil {
		return new(slot.Set)
	}
	own := slot.SetOf(s.Map.SlotsOf(s.Self)...)
	if s.Outgoing != nil {
		return own.Without(slot.SetOf(s.Outgoing.Range))
	}
	return own
}

// HasDatabase reports whether one may be selected. A cluster that is no shard has them all.
func (s *State) HasDatabase(db int) bool { return s == nil || db == 0 }

// IsFrozen reports whether a slot is on its way out.
func (s *State) IsFrozen(which slot.Slot) bool { return s.Outgoing != nil && s.Outgoing.Has(which) }

// Serves reports whether a slot is the shard's own, and is not frozen.
func (s *State) Serves(which slot.Slot) bool {
	return s.Map.RunOf(which).Owner == s.Self && !s.IsFrozen(which)
}

// Leaving counts the slots that are yet to be frozen and those that are, and says where they go.
func (s *State) Leaving() (to ID, ordered, frozen int) {
	to, ordered = s.Order.To, slot.Total(s.Order.Slots)
	if s.Outgoing != nil {
		to, frozen = s.Outgoing.Owner, s.Outgoing.Len()
	}
	return to, ordered, frozen
}

// Own returns what the shard has said of itself.
func (s *State) Own() Shard { return s.Map.Shard(s.Self) }

// Described records the shard's members.
func (s State) Described(members []Member, hasLeft bool) *State {
	s.Map = s.Map.with(Shard{ID: s.Self, Version: s.Own().Version + 1, Members: members, HasLeft: hasLeft})
	return &s
}

// Forgetting takes another shard off the map, without its word. The version outranks whatever
// that shard may have said, or may say before it hears of this.
func (s State) Forgetting(id ID) *State {
	const lead = 1 << 32
	gone := s.Map.Shard(id)
	gone.Version, gone.HasLeft = gone.Version+lead, true
	s.Map = s.Map.with(gone)
	return &s
}

// Informed takes the news from another shard's Map. Hearsay gives the shard no slot, and takes none from it.
// A shard that hears that it is forgotten leaves. If it has got slots meanwhile, it comes back on the map instead.
func (s State) Informed(other *Map) *State {
	for _, described := range other.Shards {
		switch own := s.Own(); {
		case described.ID != s.Self:
			s.Map = s.Map.with(described)
		case described.HasLeft && described.Version > own.Version:
			own.Version, own.HasLeft = described.Version+1, len(s.Map.SlotsOf(s.Self)) == 0
			s.Map = s.Map.with(own)
		}
	}
	s.Map = s.Map.overlaid(other.Runs, func(old, claim Run) bool {
		return claim.Epoch > old.Epoch && old.Owner != s.Self && claim.Owner != s.Self
	})
	return &s
}

// Ordered replaces the order. It covers those of some slots that the shard serves.
func (s State) Ordered(to ID, wanted []slot.Range) *State {
	own := s.Map
	if s.Outgoing != nil {
		own = own.overlaid([]Run{s.Outgoing.Run}, always)
	}
	s.Order, s.Failure = Order{To: to, Epoch: own.Epoch() + 1}, ""
	for _, r := range wanted {
		for _, owned := range own.SlotsOf(s.Self) {
			if common, overlaps := r.Within(owned); overlaps {
				s.Order.Slots = append(s.Order.Slots, common)
			}
		}
	}
	return &s
}

func always(_, _ Run) bool { return true }

// Frozen begins a move of the order's first slots, up to one.
func (s State) Frozen(last slot.Slot, parcel string) *State {
	first := s.Order.Slots[0]
	s.Moves++
	s.Outgoing = &Outgoing{Run{slot.Range{First: first.First, Last: last}, s.Order.To, s.Order.Epoch}, parcel}
	s.Order.Slots = s.Order.Slots[1:]
	if last < first.Last {
		s.Order.Slots = slices.Concat([]slot.Range{{First: last + 1, Last: first.Last}}, s.Order.Slots)
	}
	return &s
}

// Dropped settles the outgoing move, which its target has activated.
func (s State) Dropped() *State {
	s.Map, s.Outgoing = s.Map.overlaid([]Run{s.Outgoing.Run}, always), nil
	return &s
}

// Thawed settles the outgoing move, which its target has aborted. That ends the order too.
func (s State) Thawed(reason string) *State {
	s.Outgoing, s.Order, s.Failure = nil, Order{}, reason
	return &s
}

// ArrivalFrom returns the last move from a source, whose Move is 0 if there has been none.
func (s *State) ArrivalFrom(source ID) Arrival {
	if i := slices.IndexFunc(s.Arrivals, func(a Arrival) bool { return a.From == source }); i >= 0 {
		return s.Arrivals[i]
	}
	return Arrival{From: source}
}

// Received records how far a move has got. If it has been activated, the run becomes the shard's own.
func (s State) Received(a Arrival, run Run) *State {
	if a.Decision != Undecided {
		a.Pieces = nil
	}
	s.Arrivals = append(slices.DeleteFunc(slices.Clone(s.Arrivals), func(other Arrival) bool { return other.From == a.From }), a)
	if a.Decision == Activated {
		s.Map = s.Map.overlaid([]Run{run}, always)
	}
	return &s
}
