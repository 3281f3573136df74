package lock

import (
	"bytes"
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// historyBlockBytes is the size at which a block of a History takes no more records.
const historyBlockBytes = 16 * limits.KiB

// Record is what a History keeps of an Event.
type Record struct {
	Time              logical.Time
	Kind              EventKind
	Token             Token
	Name, Owner, Note string
	Origin
}

// History is the latest events of all locks, packed into blocks that hold no pointers.
// It only ever appends to the memory that it has, so a copy of a History stays as it is.
// The zero History is empty.
type History struct {
	full []historyBlock // oldest first
	open historyBlock
	size HistorySize
}

// HistorySize is how much a History has, or may have.
type HistorySize struct{ Records, Bytes int64 }

type historyBlock struct {
	data    []byte
	records int64
}

// Add records an event.
func (h *History) Add(e Event, now logical.Time, bound HistorySize) {
	if bound.Records == 0 {
		return
	}
	grant, encoder := e.Grant, wire.Appender(h.open.data)
	Record{now, e.Kind, grant.Token, grant.Name, grant.Owner, grant.Note, e.Origin}.encode(&encoder)
	data := encoder.Encoded()
	h.size.add(1, len(data)-len(h.open.data))
	h.open = historyBlock{data, h.open.records + 1}
	if len(data) >= historyBlockBytes {
		h.full = append(h.full, h.open)
		h.open = historyBlock{data: make([]byte, 0, historyBlockBytes+historyBlockBytes/8)}
		h.Trim(bound)
	}
}

// Trim drops the oldest blocks, so it may leave a few more records than the bound.
func (h *History) Trim(bound HistorySize) {
	if bound.Records == 0 {
		*h = History{}
	}
	kept := h.full
	for len(kept) > 0 && (h.size.Records-kept[0].records >= bound.Records || h.size.Bytes > bound.Bytes) {
		h.size.add(-kept[0].records, -len(kept[0].data))
		kept = kept[1:]
	}
	if len(kept) < len(h.full) {
		h.full = slices.Clone(kept) // so that the others can be collected
	}
}

func (s *HistorySize) add(records int64, bytes int) {
	s.Records += records
	s.Bytes += int64(bytes)
}

// Newest yields up to count records, newest first. Their strings share the History's memory.
// They are the records as of this call, and can be read while the History changes.
func (h *History) Newest(count int64) iter.Seq[Record] {
	blocks := h.blocks()
	return func(yield func(Record) bool) {
		var records []Record
		left := count
		for _, block := range slices.Backward(blocks) {
			records = records[:0]
			for d := wire.NewDecoder(block.data); int64(len(records)) < block.records; {
				records = append(records, decodeRecord(d))
			}
			for _, record := range slices.Backward(records) {
				if left--; left < 0 || !yield(record) {
					return
				}
			}
		}
	}
}

func (h *History) blocks() []historyBlock { return append(slices.Clip(h.full), h.open) }

// Encode writes a count of blocks, and then each one's count of records and their bytes.
// The last block is the open one.
func (h *History) Encode(e *wire.Encoder) {
	blocks := h.blocks()
	e.Count(len(blocks))
	for _, block := range blocks {
		e.Count(int(block.records))
		e.Bytes(block.data)
	}
}

// Decode reads what Encode wrote, into an empty History.
func (h *History) Decode(d *wire.Decoder) {
	for i := range d.Items() {
		if i > 0 {
			h.full = append(h.full, h.open)
		}
		h.open = historyBlock{records: int64(d.Below(historyBlockBytes)), data: bytes.Clone(d.Bytes())}
		h.size.add(h.open.records, len(h.open.data))
	}
}

func (r Record) encode(e *wire.Encoder) {
	e.Int(int64(r.Time))
	e.Uint(uint64(r.Kind))
	e.Int(int64(r.Token))
	for _, text := range [...]string{r.Name, r.Owner, r.Note, r.User, r.Address} {
		e.Text(text)
	}
}

func decodeRecord(d *wire.Decoder) Record {
	return Record{
		Time: logical.Time(d.Int()), Kind: EventKind(d.Below(int(eventKinds))), Token: Token(d.Int()),
		Name: d.Text(), Owner: d.Text(), Note: d.Text(), Origin: Origin{User: d.Text(), Address: d.Text()},
	}
}
