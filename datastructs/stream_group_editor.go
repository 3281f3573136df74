package datastructs

import (
	"strings"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// What the parts of a group cost, beyond their names.
const (
	groupBytes    = 600
	consumerBytes = 88
	pendingBytes  = 76
)

// GroupEditor is a group that may be changed, until its Stream is next cloned.
type GroupEditor struct {
	*StreamGroup
	stream *Stream
}

// ConsumerEditor gives pending entries to one consumer, until that is deleted or
// its Stream is next cloned.
type ConsumerEditor struct {
	group  GroupEditor
	holder *holder
}

// AddGroup returns the group with a name, which it adds unless it is there.
func (s *Stream) AddGroup(name string, progress GroupProgress) (_ GroupEditor, added bool) {
	if editor, found := s.EditGroup(name); found {
		return editor, false
	}
	editor := GroupEditor{stream: s, StreamGroup: &StreamGroup{
		progress: progress, owner: s.owner,
		consumers: NewTree(compareConsumers), pending: NewTree(comparePending), holdings: NewTree(compareHoldings),
	}}
	s.groups.putRecorded(s.journal, namedGroup{strings.Clone(name), editor.StreamGroup})
	editor.changed(groupBytes + len(name))
	return editor, true
}

// EditGroup returns the group with a name.
func (s *Stream) EditGroup(name string) (_ GroupEditor, found bool) {
	named, found := s.groups.Get(namedGroup{name: name})
	if g := named.group; found && g.owner != s.owner {
		named.group = &StreamGroup{
			progress: g.progress, nextSerial: g.nextSerial, bytes: g.bytes, owner: s.owner,
			consumers: g.consumers.Clone(), pending: g.pending.Clone(), holdings: g.holdings.Clone(),
		}
		if g.ages != nil {
			named.group.ages = g.ages.Clone()
		}
		s.groups.putRecorded(s.journal, named)
	}
	if g := named.group; found && s.journal != nil {
		progress, bytes, ages := g.progress, g.bytes, g.ages
		s.journal.Add(0, func() { g.progress, g.bytes, g.ages = progress, bytes, ages })
	}
	return GroupEditor{named.group, s}, found
}

// DeleteGroup removes a group whatever its size, and reports whether it was there.
func (s *Stream) DeleteGroup(name string) bool {
	old, found := s.groups.deleteRecorded(s.journal, namedGroup{name: name})
	if found {
		s.bytes -= old.group.bytes
		s.MarkChanged()
	}
	return found
}

// SetProgress moves the group's place in the stream.
func (g GroupEditor) SetProgress(progress GroupProgress) {
	g.progress = progress
	g.changed(0)
}

// SetConsumer adds a consumer, or changes the times of the one with its name.
func (g GroupEditor) SetConsumer(consumer Consumer) ConsumerEditor {
	record, found := g.consumer(consumer.Name)
	if !found {
		record.holder = &holder{name: strings.Clone(consumer.Name), serial: g.nextSerial}
		g.nextSerial++
		g.changed(consumerBytes + len(consumer.Name))
	}
	consumer.Name = record.holder.name
	g.consumers.putRecorded(g.stream.journal, consumerRecord{consumer, record.holder})
	g.changed(0)
	return ConsumerEditor{g, record.holder}
}

// DeleteConsumer removes a consumer, and returns how many pending entries went
// with it.
func (g GroupEditor) DeleteConsumer(name string) (held int) {
	held = g.HeldCount(name)
	record, found := g.consumers.deleteRecorded(g.stream.journal, consumerRecord{Consumer: Consumer{Name: name}})
	if !found {
		return 0
	}
	first := g.holdings.Rank(holding{serial: record.holder.serial})
	for range held {
		g.DeletePending(g.holdings.At(first).id)
	}
	g.changed(-consumerBytes - len(name))
	return held
}

// DeletePending removes a pending entry, and reports whether it was there.
func (g GroupEditor) DeletePending(id StreamID) bool {
	old, found := g.pending.deleteRecorded(g.stream.journal, pendingRecord{id: id})
	if found {
		g.unindex(old)
		g.changed(-pendingBytes)
	}
	return found
}

// SetPending makes an entry pending for this consumer, whoever had it before.
func (c ConsumerEditor) SetPending(id StreamID, delivered logical.Time, deliveries int64) {
	c.group.putPending(pendingRecord{id, c.holder, delivered, deliveries})
}

// Release makes an entry pending for no consumer, whoever had it before.
func (g GroupEditor) Release(id StreamID, deliveries int64) {
	g.IndexByAge()
	g.putPending(pendingRecord{id, nil, firstReleaseTime + logical.Time(g.nextSerial), deliveries})
	g.nextSerial++
}

// IndexByAge prepares the group for OldestFirst. The first call goes through all pending entries.
func (g GroupEditor) IndexByAge() {
	if g.ages != nil {
		return
	}
	g.ages = NewTree(compareAges)
	for record := range g.pending.All() {
		g.ages.Put(record.age())
	}
}

func (g GroupEditor) putPending(record pendingRecord) {
	if old, replaced := g.pending.putRecorded(g.stream.journal, record); replaced {
		g.unindex(old)
		g.changed(0)
	} else {
		g.changed(pendingBytes)
	}
	if record.holder != nil {
		g.holdings.putRecorded(g.stream.journal, record.holding())
	}
	if g.ages != nil {
		g.stream.journal.uncounted(func(j *Journal) { g.ages.putRecorded(j, record.age()) })
	}
}

func (g GroupEditor) unindex(record pendingRecord) {
	if record.holder != nil {
		g.holdings.deleteRecorded(g.stream.journal, record.holding())
	}
	if g.ages != nil {
		g.stream.journal.uncounted(func(j *Journal) { g.ages.deleteRecorded(j, record.age()) })
	}
}

func (g GroupEditor) changed(grownBytes int) {
	g.bytes += int64(grownBytes)
	g.stream.bytes += int64(grownBytes)
	g.stream.MarkChanged()
}
