package wal

import (
	"errors"
	"slices"

	"github.com/hashicorp/raft"
)

const (
	headerBytes      = 8 + 8 + 8
	entryHeaderBytes = 8 + 1 + 4
)

// header begins a batch, and says what the batch makes of the log.
type header struct {
	// The log keeps its entries from first up to next, which is the index of the batch's
	// first entry. So the same header serves to append, and to delete at either end.
	first, next uint64
	// size counts the batch's bytes, the header's included.
	size int64
}

func (h header) appendTo(b []byte) []byte {
	return order.AppendUint64(order.AppendUint64(order.AppendUint64(b, h.first), h.next), uint64(h.size))
}

func decodeHeader(b []byte) (header, error) {
	h := header{order.Uint64(b), order.Uint64(b[8:]), int64(order.Uint64(b[16:]))}
	if h.first > h.next || h.next >= 1<<62 || h.size < headerBytes || h.size >= 1<<40 {
		return h, errors.New("a batch's header makes no sense")
	}
	return h, nil
}

func appendEntryHeader(b []byte, entry *raft.Log) []byte {
	return order.AppendUint32(append(order.AppendUint64(b, entry.Term), byte(entry.Type)), uint32(len(entry.Data)))
}

func decodeEntry(index uint64, b []byte) raft.Log {
	return raft.Log{Index: index, Term: order.Uint64(b), Type: raft.LogType(b[8]), Data: slices.Clip(b[entryHeaderBytes:])}
}

// place is where an entry lies in the content of a segment.
type place struct {
	segment  uint64
	from, to int64
}

// placesIn finds the entries in a batch that begins at a sector.
func placesIn(batch []byte, segment uint64, begin int64) (places []place, _ error) {
	for at := headerBytes; at < len(batch); {
		end := at + entryHeaderBytes
		if end <= len(batch) {
			end += int(order.Uint32(batch[end-4:]))
		}
		if end > len(batch) {
			return nil, errors.New("an entry is longer than its batch")
		}
		places = append(places, place{segment, begin*contentBytes + int64(at), begin*contentBytes + int64(end)})
		at = end
	}
	return places, nil
}

// table has the place of each entry in the log.
type table struct {
	first  uint64
	places []place
}

func (t *table) next() uint64 { return t.first + uint64(len(t.places)) }

// apply updates the table for a batch. In a replay, t.first may for a time be past h.first,
// since the segments whose entries a later batch deleted are gone.
func (t *table) apply(h header, places []place) {
	if h.next < t.first || h.next > t.next() {
		*t = table{first: h.next}
	}
	t.places = append(t.places[:h.next-t.first], places...)
	if h.first > t.first {
		t.first, t.places = h.first, t.places[h.first-t.first:]
	}
}
