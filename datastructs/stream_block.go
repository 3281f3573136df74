package datastructs

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// A block takes entries until it has had StreamBlockLen of them, or would reach
// streamBlockBytes. Approximate trimming drops whole blocks, so users see these.
const (
	StreamBlockLen   = 100
	streamBlockBytes = 4096

	// streamBlockOverhead is what a block costs beyond its data.
	streamBlockOverhead = 96
)

// StreamEntry is one entry of a Stream.
type StreamEntry struct {
	ID            StreamID
	names, values string // each a run of texts
}

// Len returns the number of fields.
func (e StreamEntry) Len() (fields int) {
	for rest := e.names; rest != ""; fields++ {
		_, rest = cutText(rest)
	}
	return fields
}

// Bytes returns about how long its fields and values are together.
func (e StreamEntry) Bytes() int { return len(e.names) + len(e.values) }

// Fields yields each field with its value. A field may occur more than once.
func (e StreamEntry) Fields() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for names, values := e.names, e.values; names != ""; {
			var name, value string
			name, names = cutText(names)
			if value, values = cutText(values); !yield(name, value) {
				return
			}
		}
	}
}

// streamBlock is a run of at least one entry, packed into an immutable string:
//
//	the field names of its first entry, then for each entry:
//	Millis less base.Millis, Seq, names (empty if the same as those), values
//
// Numbers are varints, and a text is its length and then its bytes.
type streamBlock struct {
	// base and last are the first and last IDs that it took, deleted or not.
	base, last StreamID
	data       string
	live       int32
	taken      int32
}

func compareStreamBlocks(a, b streamBlock) int { return a.base.Compare(b.base) }

func (b streamBlock) bytes() int64 { return int64(len(b.data)) + streamBlockOverhead }

func (b streamBlock) hasRoom(e StreamEntry, blockLen int32) bool {
	return b.taken < blockLen && len(b.data)+e.Bytes() < streamBlockBytes
}

// entries yields each entry, with the part of data that holds it.
func (b streamBlock) entries() iter.Seq2[StreamEntry, string] {
	return func(yield func(StreamEntry, string) bool) {
		usualNames, rest := cutText(b.data)
		for rest != "" {
			var e StreamEntry
			start := rest
			e.ID.Millis, rest = cutNumber(rest)
			e.ID.Millis += b.base.Millis
			e.ID.Seq, rest = cutNumber(rest)
			if e.names, rest = cutText(rest); e.names == "" {
				e.names = usualNames
			}
			if e.values, rest = cutText(rest); !yield(e, start[:len(start)-len(rest)]) {
				return
			}
		}
	}
}

// with returns the block with one more entry. data must hold the block's data,
// and is extended in place: the old block goes on seeing only its own part.
func (b streamBlock) with(e StreamEntry, data *strings.Builder) streamBlock {
	if b.taken == 0 {
		b.base = e.ID
		writeText(data, e.names)
	}
	if usualNames, _ := cutText(data.String()); e.names == usualNames {
		e.names = ""
	}
	writeNumber(data, e.ID.Millis-b.base.Millis)
	writeNumber(data, e.ID.Seq)
	writeText(data, e.names)
	writeText(data, e.values)
	return streamBlock{base: b.base, last: e.ID, data: data.String(), live: b.live + 1, taken: b.taken + 1}
}

// without returns the block less some entries, which may leave it with none.
func (b streamBlock) without(removes func(StreamID) bool) streamBlock {
	_, rest := cutText(b.data)
	kept := append(make([]string, 0, StreamBlockLen+1), b.data[:len(b.data)-len(rest)])
	for e, packed := range b.entries() {
		if !removes(e.ID) {
			kept = append(kept, packed)
		}
	}
	if live := int32(len(kept) - 1); live < b.live {
		b.data, b.live = strings.Join(kept, ""), live
	}
	return b
}

func (b streamBlock) encode(e *wire.Encoder) {
	b.base.encode(e)
	b.last.encode(e)
	e.Text(b.data)
	e.Uint(uint64(b.taken))
}

func decodeStreamBlock(d *wire.Decoder) streamBlock {
	b := streamBlock{base: decodeStreamID(d), last: decodeStreamID(d), data: strings.Clone(d.Text())}
	b.taken = int32(d.Below(StreamBlockLen + 1))
	for range b.entries() {
		b.live++
	}
	if b.live == 0 || b.live > b.taken {
		d.Failf("a block of a stream has %d of its %d entries", b.live, b.taken)
	}
	return b
}

// joinTexts packs every other one of texts.
func joinTexts(texts []string) string {
	var joined strings.Builder
	size := 0
	for i := 0; i < len(texts); i += 2 {
		size += len(texts[i]) + binary.MaxVarintLen32
	}
	joined.Grow(size)
	for i := 0; i < len(texts); i += 2 {
		writeText(&joined, texts[i])
	}
	return joined.String()
}

func writeNumber(w *strings.Builder, n uint64) {
	var digits [binary.MaxVarintLen64]byte
	w.Write(binary.AppendUvarint(digits[:0], n))
}

func writeText(w *strings.Builder, text string) {
	writeNumber(w, uint64(len(text)))
	w.WriteString(text)
}

// cutNumber and cutText are safe on damaged data: they never read past the end of a string, and they
// always consume at least a byte of one that is not empty.
func cutNumber(s string) (n uint64, rest string) {
	for i := range len(s) {
		n |= uint64(s[i]&0x7f) << (7 * i)
		if s[i] < 0x80 {
			return n, s[i+1:]
		}
	}
	return n, ""
}

func cutText(s string) (text, rest string) {
	size, rest := cutNumber(s)
	size = min(size, uint64(len(rest)))
	return rest[:size], rest[size:]
}
