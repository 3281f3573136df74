package backups

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// builder is a contents.Visitor that makes a value of the parts it is shown.
// They come from outside, so it fails the call unless they make a value that
// commands could have made.
type builder struct {
	c      *command.Call
	value  keyspace.Value
	scores datastructs.ScoreFiller
}

// building returns the object that the builder is filling, which must be of a kind.
func building[T keyspace.Object](b *builder, kind keyspace.KindOf[T]) T {
	if !b.value.Exists() {
		b.value = kind.Value(kind.New(&b.c.Keys))
	}
	b.require(b.value.Kind == kind.Kind)
	return b.value.Object.(T)
}

func (b *builder) require(sound bool) {
	if !sound {
		b.c.Fail(command.ErrBadData)
	}
}

func (b *builder) Text(text string) {
	b.require(!b.value.Exists())
	if len(text) > limits.StringBytes {
		b.c.Exceed(command.Errorf("ERR the string exceeds the limit of %d MiB", limits.StringBytes/limits.MiB))
	}
	b.value = keyspace.Text(text)
}

func (b *builder) ListElement(element string) {
	list := building(b, keyspace.List)
	list.Insert(list.Len(), element)
}

func (b *builder) SetMember(member string) { b.require(building(b, keyspace.Set).Add(member)) }

func (b *builder) HashField(field, value string) {
	b.require(building(b, keyspace.Hash).Set(field, value))
}

func (b *builder) TimedHashField(field, value string, deadline logical.Unix) {
	b.HashField(field, value)
	if deadline != 0 {
		building(b, keyspace.Hash).SetDeadline(field, b.c.At.At(deadline))
	}
}

func (b *builder) ScoredMember(member string, score float64) {
	b.require(!math.IsNaN(score))
	b.require(b.scores.Add(building(b, keyspace.SortedSet), datastructs.Scored{Member: member, Score: score}))
}

func (b *builder) StreamEntry(id contents.ID, pairs []string) {
	stream := building(b, keyspace.Stream)
	b.require(stream.Counters().LastID.Before(datastructs.StreamID(id)) && len(pairs) > 0 && len(pairs)%2 == 0)
	stream.Append(datastructs.StreamID(id), pairs)
}

func (b *builder) StreamCounters(counters contents.Counters) {
	stream, last := building(b, keyspace.Stream), datastructs.StreamID(counters.LastID)
	b.require(!last.Before(stream.Counters().LastID))
	// The count wraps round after an XSETID to the greatest, so a sound stream may have any.
	b.require(b.c.State.Level.Has(level.DumpsOfAnyVersion) || counters.Added >= int64(stream.Len()))
	stream.SetCounters(datastructs.StreamCounters{
		LastID: last, MaxDeletedID: datastructs.StreamID(counters.MaxDeletedID), Added: counters.Added,
	})
}

func (b *builder) StreamGroup(group contents.Group) {
	progress := datastructs.GroupProgress{LastID: datastructs.StreamID(group.LastID), EntriesRead: group.EntriesRead}
	_, added := building(b, keyspace.Stream).AddGroup(group.Name, progress)
	b.require(added)
}

func (b *builder) StreamConsumer(consumer contents.Consumer) {
	group := b.group(consumer.Group)
	_, twice := group.Consumer(consumer.Name)
	b.require(!twice)
	group.SetConsumer(datastructs.Consumer{
		Name: consumer.Name, Seen: b.past(consumer.Seen),
		Active: b.past(consumer.Active), WasActive: consumer.Active != contents.Unknown,
	})
}

func (b *builder) StreamPending(pending contents.Pending) {
	group, id := b.group(pending.Group), datastructs.StreamID(pending.ID)
	consumer, found := group.Consumer(pending.Consumer)
	_, twice := group.Pending(id)
	b.require(found && !twice)
	group.SetConsumer(consumer).SetPending(id, b.past(pending.Delivered), pending.Deliveries)
}

func (b *builder) StreamReleased(released contents.Released) {
	group, id := b.group(released.Group), datastructs.StreamID(released.ID)
	_, twice := group.Pending(id)
	b.require(!twice)
	group.Release(id, released.Deliveries)
}

func (b *builder) StreamReceipt(receipt contents.Receipt) {
	building(b, keyspace.Stream).PutReceipt(datastructs.Receipt{
		Producer: receipt.Producer, Message: receipt.Message, ID: datastructs.StreamID(receipt.ID),
	})
}

func (b *builder) StreamProducers(producers contents.Producers) {
	b.require(producers.IsValid())
	building(b, keyspace.Stream).SetProducers(producers)
}

func (b *builder) group(name string) datastructs.GroupEditor {
	group, found := building(b, keyspace.Stream).EditGroup(name)
	b.require(found)
	return group
}

// past converts the time of something that has happened, perhaps before this
// cluster was founded. A time in the future, from a clock that was ahead, becomes the present.
func (b *builder) past(t logical.Unix) logical.Time {
	now := b.c.UnixNow()
	return b.c.At.Now - logical.Time(now-min(max(t, 0), now))
}
