package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Describe shows the value to a visitor, with its times as they are at an instant.
func (v Value) Describe(at *logical.Instant, visitor contents.Visitor) {
	switch object := v.Object.(type) {
	case *datastructs.Deque:
		for _, element := range object.Forward(0) {
			visitor.ListElement(element)
		}
	case *datastructs.Set:
		for member := range object.All() {
			visitor.SetMember(member)
		}
	case *datastructs.Hash:
		describeHash(object, at, visitor)
	case *datastructs.SortedSet:
		for item := range object.All() {
			visitor.ScoredMember(item.Member, item.Score)
		}
	case *datastructs.Stream:
		describeStream(object, at, visitor)
	default:
		visitor.Text(v.Text())
	}
}

// describeHash leaves out the fields that are due. If all are, the key has expired, and like any
// other such key it is shown whole.
func describeHash(hash *datastructs.Hash, at *logical.Instant, visitor contents.Visitor) {
	fields := hash.Live(at)
	if at.Passed(hash.End()) {
		fields = hash.Whole()
	}
	isTimed := fields.TimedLen() > 0
	for field, text := range fields.All() {
		switch deadline := hash.Deadline(field); {
		case !isTimed:
			visitor.HashField(field, text)
		case deadline == logical.Never:
			visitor.TimedHashField(field, text, 0)
		default:
			visitor.TimedHashField(field, text, max(at.Unix(deadline), 1))
		}
	}
}

func describeStream(stream *datastructs.Stream, at *logical.Instant, visitor contents.Visitor) {
	var pairs []string
	for entry := range stream.All() {
		pairs = pairs[:0]
		for field, text := range entry.Fields() {
			pairs = append(pairs, field, text)
		}
		visitor.StreamEntry(contents.ID(entry.ID), pairs)
	}
	counters := stream.Counters()
	visitor.StreamCounters(contents.Counters{
		LastID: contents.ID(counters.LastID), MaxDeletedID: contents.ID(counters.MaxDeletedID), Added: counters.Added,
	})
	for name, group := range stream.Groups() {
		describeGroup(name, group, at, visitor)
	}
	for receipt := range stream.Receipts(at.Unix(at.Now)) {
		visitor.StreamReceipt(contents.Receipt{Producer: receipt.Producer, Message: receipt.Message, ID: contents.ID(receipt.ID)})
	}
	if stream.HasProducers() {
		visitor.StreamProducers(stream.Producers())
	}
}

func describeGroup(name string, group *datastructs.StreamGroup, at *logical.Instant, visitor contents.Visitor) {
	progress := group.Progress()
	visitor.StreamGroup(contents.Group{Name: name, LastID: contents.ID(progress.LastID), EntriesRead: progress.EntriesRead})
	for consumer := range group.Consumers() {
		active := logical.Unix(contents.Unknown)
		if consumer.WasActive {
			active = at.Unix(consumer.Active)
		}
		visitor.StreamConsumer(contents.Consumer{Group: name, Name: consumer.Name, Seen: at.Unix(consumer.Seen), Active: active})
		for pending := range group.HeldFrom(consumer.Name, datastructs.StreamID{}) {
			visitor.StreamPending(contents.Pending{
				Group: name, Consumer: consumer.Name, ID: contents.ID(pending.ID),
				Delivered: at.Unix(pending.Delivered), Deliveries: pending.Deliveries,
			})
		}
	}
	for pending := range group.Released() {
		visitor.StreamReleased(contents.Released{Group: name, ID: contents.ID(pending.ID), Deliveries: pending.Deliveries})
	}
}
