package datastructs

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// UnknownEntriesRead is the EntriesRead of a group that has lost count.
const UnknownEntriesRead = -1

// StreamGroup is a consumer group, to be read. A GroupEditor changes one.
type StreamGroup struct {
	progress  GroupProgress
	consumers *Tree[consumerRecord]
	pending   *Tree[pendingRecord]
	// holdings has the pending entries that are not released.
	holdings *Tree[holding]
	// ages has all of them again. It is nil until the group first needs it, as most never do.
	ages *Tree[age]

	nextSerial uint64
	bytes      int64
	owner      *owner
}

// GroupProgress is how far a group has read.
type GroupProgress struct {
	LastID StreamID
	// EntriesRead is how many of the entries ever added are no later than LastID.
	EntriesRead int64
}

// Consumer is a member of a group.
type Consumer struct {
	Name string
	// Seen is when it last asked for entries.
	Seen logical.Time
	// Active is when it last got any, if WasActive.
	Active    logical.Time
	WasActive bool
}

// Pending is an entry that was delivered, and has not been acknowledged.
type Pending struct {
	ID         StreamID
	Consumer   string
	Delivered  logical.Time
	Deliveries int64
	// IsReleased is set if the entry has been handed back. It then has no Consumer and no Delivered.
	IsReleased bool
}

type namedGroup struct {
	name  string
	group *StreamGroup
}

// holder stands for a consumer in its pending entries. Its serial is cheaper to
// compare than a name. It is local to a replica, and no result depends on it.
type holder struct {
	name   string
	serial uint64
}

type consumerRecord struct {
	Consumer
	holder *holder
}

type pendingRecord struct {
	id         StreamID
	holder     *holder // nil if it is released
	delivered  logical.Time
	deliveries int64
}

type holding struct {
	serial uint64
	id     StreamID
}

type age struct {
	delivered logical.Time
	id        StreamID
}

// Released entries have made-up times from this one on, which put them before all others, in
// the order of their release. Only that order is the same on every replica.
const firstReleaseTime logical.Time = math.MinInt64

func compareNamedGroups(a, b namedGroup) int   { return strings.Compare(a.name, b.name) }
func compareConsumers(a, b consumerRecord) int { return strings.Compare(a.Name, b.Name) }
func comparePending(a, b pendingRecord) int    { return a.id.Compare(b.id) }

func compareHoldings(a, b holding) int {
	return cmp.Or(cmp.Compare(a.serial, b.serial), a.id.Compare(b.id))
}

func compareAges(a, b age) int {
	return cmp.Or(cmp.Compare(a.delivered, b.delivered), a.id.Compare(b.id))
}

func (r pendingRecord) age() age { return age{r.delivered, r.id} }

func (r pendingRecord) holding() holding { return holding{r.holder.serial, r.id} }

func (r pendingRecord) public() Pending {
	if r.holder == nil {
		return Pending{ID: r.id, Deliveries: r.deliveries, IsReleased: true}
	}
	return Pending{ID: r.id, Consumer: r.holder.name, Delivered: r.delivered, Deliveries: r.deliveries}
}

// GroupCount returns the number of groups.
func (s *Stream) GroupCount() int { return s.groups.Len() }

// Group returns the group with a name, or nil.
func (s *Stream) Group(name string) *StreamGroup {
	named, _ := s.groups.Get(namedGroup{name: name})
	return named.group
}

// Groups yields the groups in order of name. The stream must not change meanwhile.
func (s *Stream) Groups() iter.Seq2[string, *StreamGroup] {
	return func(yield func(string, *StreamGroup) bool) {
		s.groups.All()(func(named namedGroup) bool { return yield(named.name, named.group) })
	}
}

// Progress returns how far the group has read.
func (g *StreamGroup) Progress() GroupProgress { return g.progress }

// ConsumerCount returns the number of consumers.
func (g *StreamGroup) ConsumerCount() int { return g.consumers.Len() }

// Consumer returns the consumer with a name.
func (g *StreamGroup) Consumer(name string) (Consumer, bool) {
	record, found := g.consumer(name)
	return record.Consumer, found
}

// Consumers yields the consumers in order of name. The group must not change
// meanwhile.
func (g *StreamGroup) Consumers() iter.Seq[Consumer] {
	return func(yield func(Consumer) bool) {
		g.consumers.All()(func(record consumerRecord) bool { return yield(record.Consumer) })
	}
}

// PendingCount returns the number of pending entries.
func (g *StreamGroup) PendingCount() int { return g.pending.Len() }

// Pending returns the pending entry with an ID.
func (g *StreamGroup) Pending(id StreamID) (Pending, bool) {
	if record, found := g.pending.Get(pendingRecord{id: id}); found {
		return record.public(), true
	}
	return Pending{}, false
}

// PendingAt returns the pending entry at a rank from 0 to PendingCount()-1.
func (g *StreamGroup) PendingAt(rank int) Pending { return g.pending.At(rank).public() }

// PendingFrom yields the pending entries in order, from an ID on. The group must
// not change meanwhile.
func (g *StreamGroup) PendingFrom(id StreamID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		records := g.pending.Ascend(g.pending.Rank(pendingRecord{id: id}))
		records(func(record pendingRecord) bool { return yield(record.public()) })
	}
}

// HeldCount returns the number of one consumer's pending entries.
func (g *StreamGroup) HeldCount(consumer string) int {
	record, found := g.consumer(consumer)
	if !found {
		return 0
	}
	serial := record.holder.serial
	return g.holdings.Rank(holding{serial: serial + 1}) - g.holdings.Rank(holding{serial: serial})
}

// HeldFrom is PendingFrom for the entries of one consumer.
func (g *StreamGroup) HeldFrom(consumer string, id StreamID) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		record, found := g.consumer(consumer)
		if !found {
			return
		}
		for held := range g.holdings.Ascend(g.holdings.Rank(holding{record.holder.serial, id})) {
			if pending, _ := g.Pending(held.id); held.serial != record.holder.serial || !yield(pending) {
				return
			}
		}
	}
}

// ReleasedCount returns the number of pending entries that are released.
func (g *StreamGroup) ReleasedCount() int { return g.pending.Len() - g.holdings.Len() }

// Released yields them, in the order of their release. The group must not change meanwhile.
func (g *StreamGroup) Released() iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		if g.ReleasedCount() > 0 {
			g.OldestFirst()(func(pending Pending) bool { return pending.IsReleased && yield(pending) })
		}
	}
}

// IsIndexedByAge reports whether OldestFirst may be called. Replicas may differ in this.
func (g *StreamGroup) IsIndexedByAge() bool { return g.ages != nil }

// OldestFirst yields the released entries, and then the other pending ones by their times of
// delivery and their IDs. The group must not change meanwhile.
func (g *StreamGroup) OldestFirst() iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		g.ages.All()(func(a age) bool {
			pending, _ := g.Pending(a.id)
			return yield(pending)
		})
	}
}

func (g *StreamGroup) consumer(name string) (consumerRecord, bool) {
	return g.consumers.Get(consumerRecord{Consumer: Consumer{Name: name}})
}

func (g *StreamGroup) encode(e *wire.Encoder) {
	g.progress.LastID.encode(e)
	e.Int(g.progress.EntriesRead)
	e.Count(g.ConsumerCount())
	for consumer := range g.Consumers() {
		e.Text(consumer.Name)
		e.Int(int64(consumer.Seen))
		e.Int(int64(consumer.Active))
		e.Bool(consumer.WasActive)
		e.Count(g.HeldCount(consumer.Name))
		for pending := range g.HeldFrom(consumer.Name, StreamID{}) {
			pending.ID.encode(e)
			e.Int(int64(pending.Delivered))
			e.Int(pending.Deliveries)
		}
	}
}

func (s *Stream) decodeGroup(name string, d *wire.Decoder) {
	group, _ := s.AddGroup(name, GroupProgress{LastID: decodeStreamID(d), EntriesRead: d.Int()})
	for range d.Items() {
		consumer := group.SetConsumer(Consumer{
			Name: d.Text(), Seen: logical.Time(d.Int()), Active: logical.Time(d.Int()), WasActive: d.Bool(),
		})
		for range d.Items() {
			consumer.SetPending(decodeStreamID(d), logical.Time(d.Int()), d.Int())
		}
	}
}
