package command

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// describe shows a value to a visitor, with its times as they are at an instant.
func describe(value keyspace.Value, at *logical.Instant, v contents.Visitor) {
	switch object := value.Object.(type) {
	case *datastructs.Deque:
		for _, element := range object.Forward(0) {
			v.ListElement(element)
		}
	case *datastructs.Set:
		for member := range object.All() {
			v.SetMember(member)
		}
	case *datastructs.Hash:
		for field, text := range object.All() {
			v.HashField(field, text)
		}
	case *datastructs.SortedSet:
		for item := range object.All() {
			v.ScoredMember(item.Member, item.Score)
		}
	case *datastructs.Stream:
		describeStream(object, at, v)
	default:
		v.Text(value.Text())
	}
}

func describeStream(stream *datastructs.Stream, at *logical.Instant, v contents.Visitor) {
	var pairs []string
	for entry := range stream.All() {
		pairs = pairs[:0]
		for field, text := range entry.Fields() {
			pairs = append(pairs, field, text)
		}
		v.StreamEntry(contents.ID(entry.ID), pairs)
	}
	counters := stream.Counters()
	v.StreamCounters(contents.Counters{
		LastID: contents.ID(counters.LastID), MaxDeletedID: contents.ID(counters.MaxDeletedID), Added: counters.Added,
	})
	for name, group := range stream.Groups() {
		describeGroup(name, group, at, v)
	}
}

func describeGroup(name string, group *datastructs.StreamGroup, at *logical.Instant, v contents.Visitor) {
	progress := group.Progress()
	v.StreamGroup(contents.Group{Name: name, LastID: contents.ID(progress.LastID), EntriesRead: progress.EntriesRead})
	for consumer := range group.Consumers() {
		active := logical.Unix(contents.Unknown)
		if consumer.WasActive {
			active = at.Unix(consumer.Active)
		}
		v.StreamConsumer(contents.Consumer{Group: name, Name: consumer.Name, Seen: at.Unix(consumer.Seen), Active: active})
		for pending := range group.HeldFrom(consumer.Name, datastructs.StreamID{}) {
			v.StreamPending(contents.Pending{
				Group: name, Consumer: consumer.Name, ID: contents.ID(pending.ID),
				Delivered: at.Unix(pending.Delivered), Deliveries: pending.Deliveries,
			})
		}
	}
}
