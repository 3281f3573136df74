// Package wire is the binary encoding shared by log entries, snapshots and the
// peer link: varints and length-prefixed strings, carried in checksummed frames.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"unsafe"

	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
)

// A frame is
//
//	length   uint32, little-endian: the size of the payload
//	checksum uint32, little-endian: CRC-32C of the payload
//	payload
const frameHeaderBytes = 8

// trustedFrameBytes is how much is allocated on the word of a frame's length
// field. A longer frame's buffer grows as its bytes really arrive.
const trustedFrameBytes = 2 << 20

// ErrChecksum reports bytes that are not the ones that were written.
var ErrChecksum = errors.New("checksum mismatch")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum extends a running CRC-32C, which starts at zero, with data.
func Checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, castagnoli, data)
}

// NewFrame returns an encoder whose output is to be taken with Frame.
func NewFrame(sizeHint int) *Encoder {
	return &Encoder{buf: make([]byte, frameHeaderBytes, frameHeaderBytes+sizeHint)}
}

// Frame returns what an encoder from NewFrame has been given, as one frame.
func (e *Encoder) Frame() []byte {
	payload := e.buf[frameHeaderBytes:]
	binary.LittleEndian.PutUint32(e.buf, uint32(len(payload)))
	binary.LittleEndian.PutUint32(e.buf[4:], Checksum(0, payload))
	return e.buf
}

// ReadFrame returns the payload of the next frame, in memory of its own.
func ReadFrame(r io.Reader, maxBytes int) ([]byte, error) { return readFrameInto(nil, r, maxBytes) }

// readFrameInto uses the memory of spare, if the payload fits there.
func readFrameInto(spare []byte, r io.Reader, maxBytes int) ([]byte, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(header[:]))
	if size > int64(maxBytes) {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxBytes)
	}
	payload := room(spare, int(min(size, trustedFrameBytes)))
	if _, err := io.ReadFull(r, payload); err != nil {
		return nil, err
	}
	for have := len(payload); int64(have) < size; have = len(payload) {
		payload = bulk.Extend(payload, min(int(size)-have, 7*have))
		if _, err := io.ReadFull(r, payload[have:]); err != nil {
			return nil, err
		}
	}
	if Checksum(0, payload) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, ErrChecksum
	}
	return payload, nil
}

// room returns size bytes to be overwritten. It keeps no large spare alive. New bytes have all the
// capacity that Go has allocated for them, so that a later frame can be a little longer.
func room(spare []byte, size int) []byte {
	if size <= cap(spare) && cap(spare) <= trustedFrameBytes {
		return spare[:size]
	}
	return slices.Grow([]byte{}, size)[:size]
}

// view returns b as a string without copying it. b must not change afterwards.
func view(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}
