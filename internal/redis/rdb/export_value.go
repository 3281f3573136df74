package rdb

import (
	"encoding/binary"
	"hash/crc64"
	"io"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/contents"
)

// Scratch is a file that holds the bulk of a large value, until the count that comes before it is known.
type Scratch interface {
	io.ReaderAt
	io.WriterAt
}

// Exporter is a contents.Visitor that encodes values of any size for a Target, one after
// another. Between calls of Spill it keeps only a stream's groups in memory.
type Exporter struct {
	Encoder
	target  Target
	scratch Scratch
	spilled int64
	uses    [FeatureCount]bool
}

// NewExporter returns an Exporter that is ready for its first value.
func NewExporter(target Target, scratch Scratch) *Exporter {
	x := &Exporter{target: target, scratch: scratch}
	x.node.entries.unpadded = target.Unpadded
	return x
}

// StreamEntry writes the next entry of a stream.
func (x *Exporter) StreamEntry(id contents.ID, pairs []string) {
	x.uses[DisputedSizes] = x.uses[DisputedSizes] || slices.ContainsFunc(pairs, hasDisputedSize)
	x.Encoder.StreamEntry(id, pairs)
}

// StreamProducers writes a stream's settings for receipts. Without them its receipts are left out too.
func (x *Exporter) StreamProducers(producers contents.Producers) {
	if x.target.IsAny() || x.target.isRedis(8, 8) {
		x.Encoder.StreamProducers(producers)
	}
}

// Spill moves what has been encoded of the value to the scratch file.
func (x *Exporter) Spill() error {
	for _, data := range append(x.pages, x.items.data, x.nodes.data) {
		if _, err := x.scratch.WriteAt(data, x.spilled); err != nil {
			return err
		}
		x.spilled += int64(len(data))
	}
	x.pages, x.items.data, x.nodes.data = nil, x.items.data[:0], x.nodes.data[:0]
	return nil
}

// Finish returns the value, which is good until the next Spill, and begins another.
func (x *Exporter) Finish() Value {
	payload := x.Payload()
	v := Value{Uses: x.uses, Version: PlainVersion, kind: payload[0], tail: payload[1 : len(payload)-footerBytes]}
	headBytes := len(x.head()) - 1
	if x.isStream {
		v.Uses[Streams], v.Version, headBytes = true, Version(x.version()), len(appendLength(nil, x.nodes.count))
		v.Uses[ReleasedEntries], v.Uses[Receipts] = x.hasReleased, x.hasProducers
	} else if v.Uses[FieldDeadlines] {
		v.Version = Version(x.version())
	}
	if x.spilled > 0 {
		v.head, v.tail = v.tail[:headBytes], v.tail[headBytes:]
		v.scratch, v.spilled = x.scratch, x.spilled
	}
	*x = *NewExporter(x.target, x.scratch)
	return v
}

// Value is an encoded value.
type Value struct {
	Uses [FeatureCount]bool
	// Version is the oldest that can hold it.
	Version Version

	kind byte
	// Its bytes are head, the first that were spilled to scratch, and tail.
	head, tail string
	scratch    Scratch
	spilled    int64
}

func (v Value) writeBody(w io.Writer) error {
	if v.spilled > 0 {
		if _, err := io.WriteString(w, v.head); err != nil {
			return err
		}
		if _, err := io.CopyN(w, io.NewSectionReader(v.scratch, 0, v.spilled), v.spilled); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, v.tail)
	return err
}

// PayloadBytes returns how much WritePayload writes.
func (v Value) PayloadBytes() int64 { return int64(1+len(v.head)+len(v.tail)+footerBytes) + v.spilled }

// WritePayload writes the value as RESTORE takes it.
func (v Value) WritePayload(w io.Writer) error {
	sealed := &sealer{w: w}
	sealed.put([]byte{v.kind})
	if err := v.writeBody(sealed); err != nil {
		return err
	}
	sealed.put(binary.LittleEndian.AppendUint16(nil, uint16(v.Version)))
	return sealed.seal()
}

// sealer keeps the checksum of what it writes. After one failure it writes no more.
type sealer struct {
	w   io.Writer
	sum uint64
	err error
}

func (s *sealer) put(p []byte) {
	if s.err == nil {
		s.sum = ^crc64.Update(s.sum^math.MaxUint64, jones, p)
		_, s.err = s.w.Write(p)
	}
}

func (s *sealer) Write(p []byte) (int, error) {
	if s.put(p); s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

func (s *sealer) seal() error {
	s.put(binary.LittleEndian.AppendUint64(nil, s.sum))
	return s.err
}
