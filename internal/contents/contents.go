// Package contents describes a value by what a user can see of it, part by
// part. It is the common ground of the formats in which values leave and enter a
// cluster, none of which may depend on how a value is held in memory or on one
// cluster's clock.
package contents

import "github.com/latchkey-kv/latchkey/internal/logical"

// Visitor is shown the parts of one value, which are all of one type.
//
// A stream's parts come in this order: its entries, its counters, and then each
// group, followed by each of its consumers with that one's pending entries, and
// then by its released entries. Last come any receipts, and the producers unless they are
// NoProducers and have no receipts.
//
// The arguments may share a large buffer. Copy what is kept.
type Visitor interface {
	Text(text string)
	ListElement(element string)
	SetMember(member string)
	HashField(field, value string)
	// TimedHashField takes the place of HashField for every field of a hash that has deadlines.
	// The deadline is 0 for a field that has none.
	TimedHashField(field, value string, deadline logical.Unix)
	ScoredMember(member string, score float64)

	// StreamEntry gets fields and their values in turn.
	StreamEntry(id ID, pairs []string)
	StreamCounters(Counters)
	StreamGroup(Group)
	StreamConsumer(Consumer)
	StreamPending(Pending)
	StreamReleased(Released)
	StreamReceipt(Receipt)
	StreamProducers(Producers)
}

// ID names an entry of a stream.
type ID struct{ Millis, Seq uint64 }

// Counters is what a stream remembers of the entries that it has had.
type Counters struct {
	LastID, MaxDeletedID ID
	Added                int64
}

// Group is a consumer group.
type Group struct {
	Name   string
	LastID ID
	// EntriesRead is Unknown if the group has lost count.
	EntriesRead int64
}

// Consumer is a member of a group.
type Consumer struct {
	Group, Name string
	// Active is Unknown if it has never been given an entry.
	Seen, Active logical.Unix
}

// Pending is an entry that was delivered, and has not been acknowledged.
type Pending struct {
	Group, Consumer string
	ID              ID
	Delivered       logical.Unix
	Deliveries      int64
}

// Released is a pending entry that XNACK has taken from its consumer.
type Released struct {
	Group      string
	ID         ID
	Deliveries int64
}

// Receipt records which entry a message of XADD IDMP became.
type Receipt struct {
	Producer, Message string
	ID                ID
}

// Unknown stands for a count or a time that there is none of.
const Unknown = -1
