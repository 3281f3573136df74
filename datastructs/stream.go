package datastructs

import (
	"iter"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Stream is a log of entries in order of ID, with the groups that consume it.
//
// All and Counters, and each group's Progress, Consumers and PendingFrom, read a
// whole Stream. Append, SetCounters, AddGroup, SetConsumer and SetPending build one.
type Stream struct {
	ChangeMark
	blocks *Tree[streamBlock]
	groups *Tree[namedGroup]
	// producers is nil until it is first changed.
	producers *producerRecords
	counters  StreamCounters
	length    int
	bytes     int64
	// tail, if set, holds the last block's data, and has unused capacity. No other Stream has it, so
	// appending need not copy the block.
	tail    *strings.Builder
	owner   *owner // of groups
	journal *Journal
}

// StreamCounters is what a Stream remembers of the entries that it has had.
type StreamCounters struct {
	// LastID is at least the ID of every entry.
	LastID StreamID
	// MaxDeletedID is the greatest ID that Delete has removed. Trimming leaves it.
	MaxDeletedID StreamID
	Added        int64
}

// NewStream returns an empty Stream.
func NewStream() *Stream {
	return &Stream{blocks: NewTree(compareStreamBlocks), groups: NewTree(compareNamedGroups), owner: new(owner)}
}

// Clone returns an independent copy, in constant time.
func (s *Stream) Clone() *Stream {
	s.owner = new(owner)
	return &Stream{
		blocks: s.blocks.Clone(), groups: s.groups.Clone(), producers: s.producers.clone(),
		counters: s.counters, length: s.length, bytes: s.bytes, owner: new(owner),
	}
}

// Record has later changes noted in a journal, or with nil in none.
func (s *Stream) Record(j *Journal) {
	s.journal = j
	if j != nil {
		counters, length, bytes, producers := s.counters, s.length, s.bytes, s.producers
		j.Add(0, func() { s.counters, s.length, s.bytes, s.producers, s.tail = counters, length, bytes, producers, nil })
	}
}

// Len returns the number of entries.
func (s *Stream) Len() int { return s.length }

// Blocks returns the number of blocks that hold the entries.
func (s *Stream) Blocks() int { return s.blocks.Len() }

// Bytes estimates the memory that the stream and its groups take, from their
// contents alone.
func (s *Stream) Bytes() int64 { return s.bytes }

// Counters returns the stream's counters.
func (s *Stream) Counters() StreamCounters { return s.counters }

// SetCounters replaces them. LastID must not be less than any entry's ID.
func (s *Stream) SetCounters(counters StreamCounters) {
	s.counters = counters
	s.MarkChanged()
}

// Append adds an entry, whose ID must be greater than LastID. Fields and their
// values alternate in pairs, and there is at least one of each.
func (s *Stream) Append(id StreamID, pairs []string) { s.AppendWithin(StreamBlockLen, id, pairs) }

// AppendWithin is Append, but it begins a new block if the last has had blockLen
// entries. That is at most StreamBlockLen.
func (s *Stream) AppendWithin(blockLen int32, id StreamID, pairs []string) {
	e := StreamEntry{ID: id, names: joinTexts(pairs), values: joinTexts(pairs[1:])}
	block, found := s.blocks.Last()
	if found && !block.hasRoom(e, blockLen) {
		block.data = strings.Clone(block.data) // frees the unused capacity
		s.blocks.putRecorded(s.journal, block)
		block, s.tail = streamBlock{}, nil
	}
	if s.tail == nil {
		s.tail = new(strings.Builder)
		s.tail.WriteString(block.data)
	}
	s.putBlock(block.with(e, s.tail))
	s.counters.LastID = id
	s.counters.Added++
}

// Delete removes an entry, and reports whether it was there.
func (s *Stream) Delete(id StreamID) (found bool) {
	if _, found = s.Get(id); !found {
		return false
	}
	s.shrinkBlock(s.blocks.At(s.blockFor(id)).without(func(other StreamID) bool { return other == id }))
	if s.counters.MaxDeletedID.Before(id) {
		s.counters.MaxDeletedID = id
	}
	return true
}

// Get returns the entry with an ID.
func (s *Stream) Get(id StreamID) (StreamEntry, bool) { return firstEntry(s.Ascend(id, id)) }

// First returns the oldest entry.
func (s *Stream) First() (StreamEntry, bool) { return firstEntry(s.All()) }

// Last returns the newest entry.
func (s *Stream) Last() (StreamEntry, bool) { return firstEntry(s.Descend(StreamID{}, MaxStreamID)) }

// All yields every entry in order. The stream's entries must not change meanwhile.
func (s *Stream) All() iter.Seq[StreamEntry] { return s.Ascend(StreamID{}, MaxStreamID) }

// Ascend is All for the entries from low to high, both included.
func (s *Stream) Ascend(low, high StreamID) iter.Seq[StreamEntry] {
	return func(yield func(StreamEntry) bool) {
		for block := range s.blocks.Ascend(s.blockFor(low)) {
			for e := range block.entries() {
				if !e.ID.Before(low) && (high.Before(e.ID) || !yield(e)) {
					return
				}
			}
		}
	}
}

// Descend is Ascend in reverse.
func (s *Stream) Descend(low, high StreamID) iter.Seq[StreamEntry] {
	return func(yield func(StreamEntry) bool) {
		entries := make([]StreamEntry, 0, StreamBlockLen)
		for block := range s.blocks.Descend(s.blockFor(high)) {
			entries = entries[:0]
			for e := range block.entries() {
				entries = append(entries, e)
			}
			for _, e := range slices.Backward(entries) {
				if !high.Before(e.ID) && (e.ID.Before(low) || !yield(e)) {
					return
				}
			}
		}
	}
}

// Encode writes the stream, but for its extras.
func (s *Stream) Encode(e *wire.Encoder) {
	s.counters.LastID.encode(e)
	s.counters.MaxDeletedID.encode(e)
	e.Int(s.counters.Added)
	e.Count(s.blocks.Len())
	for block := range s.blocks.All() {
		block.encode(e)
	}
	e.Count(s.groups.Len())
	for name, group := range s.Groups() {
		e.Text(name)
		group.encode(e)
	}
}

// DecodeStream reads what Encode wrote.
func DecodeStream(d *wire.Decoder) *Stream {
	s := NewStream()
	s.counters = StreamCounters{LastID: decodeStreamID(d), MaxDeletedID: decodeStreamID(d), Added: d.Int()}
	for range d.Items() {
		s.putBlock(decodeStreamBlock(d))
	}
	for range d.Items() {
		s.decodeGroup(d.Text(), d)
	}
	s.TakeChanged()
	return s
}

// HasExtras reports whether the stream has released entries, or has dealt with producers.
func (s *Stream) HasExtras() bool {
	for _, group := range s.Groups() {
		if group.ReleasedCount() > 0 {
			return true
		}
	}
	return s.HasProducers()
}

// EncodeExtras writes what Encode leaves out.
func (s *Stream) EncodeExtras(e *wire.Encoder) {
	for _, group := range s.Groups() {
		e.Count(group.ReleasedCount())
		for pending := range group.Released() {
			pending.ID.encode(e)
			e.Int(pending.Deliveries)
		}
	}
	s.encodeProducers(e)
}

// DecodeExtras reads what EncodeExtras wrote, into the stream that DecodeStream has just returned.
func (s *Stream) DecodeExtras(d *wire.Decoder) {
	for _, group := range s.Groups() {
		for range d.Items() {
			GroupEditor{group, s}.Release(decodeStreamID(d), d.Int())
		}
	}
	s.decodeProducers(d)
}

func firstEntry(entries iter.Seq[StreamEntry]) (StreamEntry, bool) {
	for e := range entries {
		return e, true
	}
	return StreamEntry{}, false
}

// blockFor returns the rank of the block that would hold an ID, or -1.
func (s *Stream) blockFor(id StreamID) int {
	return s.blocks.Search(func(b streamBlock) bool { return id.Before(b.base) }) - 1
}

func (s *Stream) putBlock(block streamBlock) {
	if old, replaced := s.blocks.putRecorded(s.journal, block); replaced {
		s.bytes -= old.bytes()
		s.length -= int(old.live)
	}
	s.bytes += block.bytes()
	s.length += int(block.live)
	s.MarkChanged()
}

// shrinkBlock stores a block that may have lost some entries, or all.
func (s *Stream) shrinkBlock(block streamBlock) {
	old, _ := s.blocks.Get(block)
	if block.live == old.live {
		return
	}
	if last, _ := s.blocks.Last(); last.base == block.base {
		s.tail = nil
	}
	if s.journal != nil {
		s.journal.bytes += old.bytes()
	}
	s.putBlock(block)
	if block.live == 0 {
		s.blocks.deleteRecorded(s.journal, block)
		s.bytes -= block.bytes()
	}
}
