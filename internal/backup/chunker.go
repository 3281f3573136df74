package backup

import (
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// A chunk ends at either of these, which take a replica a few milliseconds.
const (
	chunkBytes   = 256 * limits.KiB
	chunkRecords = 4096
)

// Chunker is a Visitor that cuts what it is shown into chunks.
type Chunker struct {
	emit    func(chunk []byte) error
	err     error
	e       wire.Encoder
	records int

	key      Key
	keyNamed bool // in this chunk
}

// NewChunker returns a Chunker that hands each chunk to emit, until that fails. The next chunk overwrites it.
func NewChunker(emit func(chunk []byte) error) *Chunker { return &Chunker{emit: emit} }

// Err returns emit's error, after which there is no point in going on.
func (c *Chunker) Err() error { return c.err }

// Abort makes an error the Chunker's own, so that Write does not end the file as a sound one. It ignores nil.
func (c *Chunker) Abort(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Flush ends the chunk that is open, if any, and returns Err.
func (c *Chunker) Flush() error {
	if c.records > 0 && c.err == nil {
		c.e.Uint(recordEnd)
		c.err = c.emit(c.e.Encoded())
	}
	c.e, c.records, c.keyNamed = wire.Appender(c.e.Encoded()[:0]), 0, false
	return c.err
}

func (c *Chunker) makeRoom() {
	if c.records >= chunkRecords || len(c.e.Encoded()) >= chunkBytes {
		_ = c.Flush() // the error stays
	}
	if c.records++; c.records == 1 {
		c.e.Uint(Version)
	}
}

func (c *Chunker) record(kind uint64) *wire.Encoder {
	c.makeRoom()
	c.e.Uint(kind)
	return &c.e
}

// part begins a record of the last key's value, and some texts of it.
func (c *Chunker) part(kind uint64, texts ...string) *wire.Encoder {
	if c.makeRoom(); !c.keyNamed {
		if c.key.Continued {
			c.e.Uint(recordSameKey)
		} else {
			c.e.Uint(recordKey)
		}
		c.e.Uint(uint64(c.key.DB))
		c.e.Text(c.key.Name)
		c.e.Int(int64(c.key.Deadline))
		c.keyNamed, c.key.Continued = true, true
	}
	if kind >= uint64(recordKindsOf[Version]) {
		c.e.Encoded()[0] = LatestVersion
	}
	c.e.Uint(kind)
	for _, text := range texts {
		c.e.Text(text)
	}
	return &c.e
}

// Key begins a value.
func (c *Chunker) Key(key Key) { c.key, c.keyNamed = key, false }

// Token writes the last fencing token.
func (c *Chunker) Token(last int64) { c.record(recordToken).Int(last) }

// Script writes a script.
func (c *Chunker) Script(source string, loaded bool) {
	e := c.record(recordScript)
	e.Text(source)
	e.Bool(loaded)
}

// Library writes a library of functions.
func (c *Chunker) Library(source string) {
	c.record(recordLibrary).Text(source)
	_ = c.Flush() // the error stays
}

// Text writes a string.
func (c *Chunker) Text(text string) { c.part(recordText, text) }

// ListElement writes the next element of a list.
func (c *Chunker) ListElement(element string) { c.part(recordListElement, element) }

// SetMember writes a member of a set.
func (c *Chunker) SetMember(member string) { c.part(recordSetMember, member) }

// HashField writes a field of a hash.
func (c *Chunker) HashField(field, value string) { c.part(recordHashField, field, value) }

// TimedHashField writes a field of a hash that has deadlines.
func (c *Chunker) TimedHashField(field, value string, deadline logical.Unix) {
	c.part(recordTimedHashField, field, value).Int(int64(deadline))
}

// ScoredMember writes a member of a sorted set.
func (c *Chunker) ScoredMember(member string, score float64) {
	c.part(recordScoredMember, member).Float(score)
}

// StreamEntry writes the next entry of a stream.
func (c *Chunker) StreamEntry(id contents.ID, pairs []string) {
	e := c.part(recordStreamEntry)
	encodeID(e, id)
	e.Count(len(pairs))
	for _, text := range pairs {
		e.Text(text)
	}
}

// StreamCounters writes a stream's counters.
func (c *Chunker) StreamCounters(counters contents.Counters) {
	e := c.part(recordStreamCounters)
	encodeID(e, counters.LastID)
	encodeID(e, counters.MaxDeletedID)
	e.Int(counters.Added)
}

// StreamGroup writes a group.
func (c *Chunker) StreamGroup(group contents.Group) {
	e := c.part(recordStreamGroup, group.Name)
	encodeID(e, group.LastID)
	e.Int(group.EntriesRead)
}

// StreamConsumer writes a consumer.
func (c *Chunker) StreamConsumer(consumer contents.Consumer) {
	e := c.part(recordStreamConsumer, consumer.Group, consumer.Name)
	e.Int(int64(consumer.Seen))
	e.Int(int64(consumer.Active))
}

// StreamPending writes a pending entry.
func (c *Chunker) StreamPending(pending contents.Pending) {
	e := c.part(recordStreamPending, pending.Group, pending.Consumer)
	encodeID(e, pending.ID)
	e.Int(int64(pending.Delivered))
	e.Int(pending.Deliveries)
}

// StreamReleased writes a pending entry that no consumer holds.
func (c *Chunker) StreamReleased(released contents.Released) {
	e := c.part(recordStreamReleased, released.Group)
	encodeID(e, released.ID)
	e.Int(released.Deliveries)
}

// StreamReceipt writes a receipt.
func (c *Chunker) StreamReceipt(receipt contents.Receipt) {
	encodeID(c.part(recordStreamReceipt, receipt.Producer, receipt.Message), receipt.ID)
}

// StreamProducers writes a stream's settings for receipts.
func (c *Chunker) StreamProducers(producers contents.Producers) {
	producers.Encode(c.part(recordStreamProducers))
}

func encodeID(e *wire.Encoder, id contents.ID) {
	e.Uint(id.Millis)
	e.Uint(id.Seq)
}
