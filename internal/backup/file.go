package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const magic = "latchkey backup\n"

// The versions of a file that has a Setup, and of one that has Slots too.
const setupVersion, partVersion = 2, 3

// The ways in which a file is refused, besides wire.ErrTooNew.
var (
	ErrNotBackup = errors.New("it is not a Latchkey backup")
	ErrDamaged   = errors.New("the backup is damaged")
)

// Header says what a backup is of.
type Header struct {
	Cluster                  string
	Index                    uint64
	Taken                    logical.Unix
	Keys, Scripts, Libraries int64
	// Setup is nil in a backup of the data alone.
	Setup *Setup
	// Slots is nil but in a shard's part of a backup, which has a Setup.
	Slots *slot.Set
}

// Write writes a file of what fill shows to the Chunker.
func Write(w io.Writer, h Header, fill func(*Chunker)) error {
	sum := sha256.New()
	hashed := io.MultiWriter(w, sum)
	if err := writeHeader(hashed, h); err != nil {
		return err
	}
	chunker := NewChunker(func(chunk []byte) error { return writeFrame(hashed, chunk) })
	fill(chunker)
	if err := chunker.Flush(); err != nil {
		return err
	}
	if err := writeFrame(hashed, nil); err != nil {
		return err
	}
	return writeFrame(w, sum.Sum(nil))
}

func writeHeader(w io.Writer, h Header) error {
	e := wire.NewFrame(0)
	switch {
	case h.Slots != nil:
		e.Uint(partVersion)
	case h.Setup != nil:
		e.Uint(setupVersion)
	default:
		e.Uint(Version)
	}
	e.Text(h.Cluster)
	e.Uint(h.Index)
	for _, n := range []int64{int64(h.Taken), h.Keys, h.Scripts, h.Libraries} {
		e.Int(n)
	}
	if h.Slots != nil {
		e.Text(h.Slots.String())
	}
	if _, err := w.Write(append([]byte(magic), e.Frame()...)); err != nil || h.Setup == nil {
		return err
	}
	setup := h.Setup.Encode()
	if len(setup) > limits.BackupChunkBytes {
		return fmt.Errorf("the users' rules exceed a backup's limit of %d MiB", limits.BackupChunkBytes/limits.MiB)
	}
	return writeFrame(w, setup)
}

func writeFrame(w io.Writer, payload []byte) error {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload)))
	_, err := w.Write(append(binary.LittleEndian.AppendUint32(header, wire.Checksum(0, payload)), payload...))
	return err
}

// Read reads a file to its end. It shows begin the header and then each the
// chunks, and stops at each's first error. Only a nil result says that those
// were all the chunks, in order.
func Read(r io.Reader, begin func(Header), each func(chunk []byte) error) error {
	file, err := Open(r)
	if err != nil {
		return err
	}
	begin(file.Header)
	return file.Each(each)
}

// Reader is a file whose header has been read.
type Reader struct {
	Header
	source   *faultFinder
	buffered *bufio.Reader
	hash     hash.Hash
}

// Open reads a file's header.
func Open(r io.Reader) (_ *Reader, err error) {
	source := &faultFinder{Reader: r}
	file := &Reader{source: source, buffered: bufio.NewReader(source), hash: sha256.New()}
	if file.Header, err = readHeader(io.TeeReader(file.buffered, file.hash)); err != nil {
		return nil, source.explain(err)
	}
	return file, nil
}

// Each reads the chunks that are left, as Read does.
func (r *Reader) Each(each func(chunk []byte) error) error {
	for {
		chunk, err := r.Next()
		if chunk == nil {
			return err
		}
		if err := each(chunk); err != nil {
			return err
		}
	}
}

// Next returns the next chunk. After the last it returns nil, with no error if the file was sound.
func (r *Reader) Next() ([]byte, error) {
	chunk, err := wire.ReadFrame(io.TeeReader(r.buffered, r.hash), limits.BackupChunkBytes)
	if err != nil {
		return nil, r.source.explain(err)
	} else if len(chunk) > 0 {
		return chunk, nil
	}
	if sum, err := wire.ReadFrame(r.buffered, sha256.Size); err != nil {
		return nil, r.source.explain(err)
	} else if !bytes.Equal(sum, r.hash.Sum(nil)) {
		return nil, r.source.explain(wire.ErrChecksum)
	}
	if _, err := r.buffered.ReadByte(); err != io.EOF {
		return nil, r.source.explain(errors.New("there is data after its end"))
	}
	return nil, nil
}

func readHeader(r io.Reader) (Header, error) {
	if line, _ := io.ReadAll(io.LimitReader(r, int64(len(magic)))); string(line) != magic {
		return Header{}, ErrNotBackup
	}
	frame, err := wire.ReadFrame(r, limits.MiB)
	if err != nil {
		return Header{}, err
	}
	d := wire.NewDecoder(frame)
	version := d.Version("the backup", partVersion)
	h := Header{Cluster: d.Text(), Index: d.Uint(), Taken: logical.Unix(d.Int()), Keys: d.Int(), Scripts: d.Int(), Libraries: d.Int()}
	if version == partVersion {
		if h.Slots, err = slot.ParseSet(d.Text()); err != nil {
			return h, err
		}
	}
	if err := d.Close(); err != nil || version < setupVersion {
		return h, err
	}
	if frame, err = wire.ReadFrame(r, limits.BackupChunkBytes); err == nil {
		h.Setup, err = DecodeSetup(frame)
	}
	return h, err
}

// faultFinder tells a failure to read from a fault in what was read.
type faultFinder struct {
	io.Reader
	failure error
}

func (f *faultFinder) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && err != io.EOF {
		f.failure = err
	}
	return n, err
}

func (f *faultFinder) explain(err error) error {
	switch {
	case f.failure != nil:
		return f.failure
	case errors.Is(err, ErrNotBackup) || errors.Is(err, wire.ErrTooNew):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: it ends early", ErrDamaged)
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}
