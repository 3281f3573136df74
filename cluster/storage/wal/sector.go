package wal

import (
	"encoding/binary"
	"fmt"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

const (
	sectorBytes = 512
	// A sector ends with the number of its batch's first sector, and its checksum.
	batchAt    = sectorBytes - 8
	checksumAt = sectorBytes - 4
	// contentBytes is what a sector holds of its batch.
	contentBytes = batchAt

	// writeBytes is the most that is written at once.
	writeBytes = 256 << 10
)

var order = binary.LittleEndian

// sector is the bytes of one sector. The checksum also covers the numbers of the segment and
// of the sector, so a sector that the disk has written to the wrong place is noticed.
type sector []byte

func (s sector) checksum(segment uint64, number int64) uint32 {
	return wire.Checksum(uint32(segment<<24)^uint32(segment>>8)^uint32(number), s[:checksumAt])
}

func (s sector) seal(segment uint64, number, batch int64) {
	order.PutUint32(s[batchAt:], ^uint32(batch)) // inverted, so that a flipped bit cannot make it look blank
	order.PutUint32(s[checksumAt:], s.checksum(segment, number))
}

// isBlank looks only at the end, so a sector that a failed write left half done is blank too.
func (s sector) isBlank() bool { return order.Uint64(s[batchAt:]) == 0 }

func (s sector) batch() int64 { return int64(^order.Uint32(s[batchAt:])) }

func (s sector) check(segment uint64, number int64) error {
	if order.Uint32(s[checksumAt:]) != s.checksum(segment, number) {
		return fmt.Errorf("sector %d: %w", number, wire.ErrChecksum)
	}
	return nil
}

// sectorsFor returns how many sectors hold some bytes of content.
func sectorsFor(content int64) int64 { return (content + contentBytes - 1) / contentBytes }

// contentOf joins the content of sectors, in their own memory.
func contentOf(sectors []byte) []byte {
	content := sectors[:0]
	for ; len(sectors) > 0; sectors = sectors[sectorBytes:] {
		content = append(content, sectors[:contentBytes]...)
	}
	return content
}

// sectorWriter writes the content of one batch.
type sectorWriter struct {
	segment *segment
	// batch is the batch's first sector, and next the one being filled.
	batch, next int64
	buffer      []byte // whole sectors, and then the beginning of next
	err         error
}

func (w *sectorWriter) write(content []byte) {
	for len(content) > 0 {
		room := contentBytes - len(w.buffer)%sectorBytes
		taken := min(room, len(content))
		w.buffer, content = append(w.buffer, content[:taken]...), content[taken:]
		if taken == room {
			w.endSector()
		}
	}
}

func (w *sectorWriter) endSector() {
	w.buffer = append(w.buffer, make([]byte, sectorBytes-len(w.buffer)%sectorBytes)...)
	sector(w.buffer[len(w.buffer)-sectorBytes:]).seal(w.segment.number, w.next, w.batch)
	if w.next++; len(w.buffer) == writeBytes {
		w.flush()
	}
}

func (w *sectorWriter) flush() {
	if w.err == nil && len(w.buffer) > 0 {
		_, w.err = w.segment.WriteAt(w.buffer, w.next*sectorBytes-int64(len(w.buffer)))
	}
	w.buffer = w.buffer[:0]
}

// finish returns once the batch is synced.
func (w *sectorWriter) finish() error {
	if len(w.buffer)%sectorBytes > 0 {
		w.endSector()
	}
	if w.flush(); w.err != nil {
		return w.err
	}
	return w.segment.SyncData()
}
