package rdb

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// A listpack is
//
//	its size in four bytes and its count in two, little-endian
//	for each element: one of the forms below, then that form's size, backwards
//	packEnd
const (
	packText6  = 0x80 // 10LLLLLL, text. Below this, the byte is an integer
	packInt13  = 0xc0 // 110nnnnn nnnnnnnn
	packText12 = 0xe0 // 1110LLLL LLLLLLLL, text
	packText32 = 0xf0 // then a length of four bytes, and text
	packInt16  = 0xf1
	packInt24  = 0xf2
	packInt32  = 0xf3
	packInt64  = 0xf4
	packEnd    = 0xff

	listpackHeaderBytes = 6

	// uncounted is the count of a pack whose count does not fit its header.
	uncounted = math.MaxUint16
)

// pack steps through a listpack, or through one of the forms that it replaced.
type pack struct {
	*Reader
	element  func(*Reader) string
	declared uint64
	count    uint64
}

func (r *Reader) listpack() *pack {
	in := r.nested()
	size := uint64(len(in.rest))
	in.require(in.littleEndian(4) == size)
	return &pack{Reader: in, element: listpackElement, declared: in.littleEndian(2)}
}

// hasNext reports whether there is another element. At the end it checks the pack.
func (p *pack) hasNext() bool {
	if p.More() && p.rest[0] != packEnd {
		return true
	}
	p.require(len(p.rest) == 1 && (p.count == p.declared || p.declared == uncounted))
	return false
}

// next returns an element that is not charged for.
func (p *pack) next() string {
	p.count++
	return p.element(p.Reader)
}

func (p *pack) nextText() string { return p.charged(p.next()) }

func (p *pack) nextInt() int64 {
	n, err := strconv.ParseInt(p.next(), 10, 64)
	p.require(err == nil)
	return n
}

func listpackElement(r *Reader) (element string) {
	before := len(r.rest)
	switch first := uint64(r.Byte()); {
	case first < packText6:
		element = strconv.FormatUint(first, 10)
	case first < packInt13:
		element = r.take(first - packText6)
	case first < packText12:
		element = signedDecimal(first<<8|r.bigEndian(1), 13)
	case first < packText32:
		element = r.take((first-packText12)<<8 | r.bigEndian(1))
	case first == packText32:
		element = r.take(r.littleEndian(4))
	case first <= packInt32:
		element = r.decimal(first - packInt16 + 2)
	default:
		r.require(first == packInt64)
		element = r.decimal(8)
	}
	r.skipBackLength(before - len(r.rest))
	return element
}

// skipBackLength passes over an element's size. Redis 8.8 and Valkey 9 do not pad it,
// and no version or type says so. But a padded size begins with a zero.
func (r *Reader) skipBackLength(size int) {
	const allOnes = "\x7f"
	length := backLengthBytes(size)
	if isDisputed(size) && !r.isAtLevel1 && strings.HasPrefix(r.rest, allOnes) {
		length--
	}
	r.take(uint64(length))
}

// backLengthBytes is how many bytes, of seven bits each, spell a size. Redis 7.2
// pads the sizes past 127 whose bits are all ones with one more than they need.
func backLengthBytes(size int) int {
	if size <= math.MaxInt8 {
		return 1
	}
	return (bits.Len(uint(size+1)) + 6) / 7
}

// isDisputed reports whether servers differ in how many bytes spell a size.
func isDisputed(size int) bool { return backLengthBytes(size) > (bits.Len(uint(size))+6)/7 }

func hasDisputedSize(text string) bool { return isDisputed(1 + 4 + len(text)) } // as packText32 has it

// packWriter gathers the elements of a listpack.
type packWriter struct {
	counted
	unpadded bool
}

func (w *packWriter) text(text string) {
	start := len(w.data)
	switch size := len(text); {
	case size < 1<<6:
		w.data = append(w.data, packText6|byte(size))
	case size < 1<<12:
		w.data = append(w.data, packText12|byte(size>>8), byte(size))
	default:
		w.data = binary.LittleEndian.AppendUint32(append(w.data, packText32), uint32(size))
	}
	w.data = append(w.data, text...)
	w.endElement(start)
}

func (w *packWriter) integer(n int64) {
	start := len(w.data)
	switch {
	case 0 <= n && n < packText6:
		w.data = append(w.data, byte(n))
	case n == int64(int16(n)):
		w.data = binary.LittleEndian.AppendUint16(append(w.data, packInt16), uint16(n))
	default:
		w.data = binary.LittleEndian.AppendUint64(append(w.data, packInt64), uint64(n))
	}
	w.endElement(start)
}

func (w *packWriter) endElement(start int) {
	size, more := len(w.data)-start, byte(0)
	length := backLengthBytes(size)
	if w.unpadded && isDisputed(size) {
		length--
	}
	for i := length - 1; i >= 0; i-- {
		w.data = append(w.data, byte(size>>(7*i))&0x7f|more)
		more = 0x80
	}
	w.count++
}

// appendListpack appends, as a string, the listpack of head's and tail's elements.
func appendListpack(b []byte, head, tail packWriter) []byte {
	size := listpackHeaderBytes + len(head.data) + len(tail.data) + 1
	b = binary.LittleEndian.AppendUint32(appendLength(b, uint64(size)), uint32(size))
	b = binary.LittleEndian.AppendUint16(b, uint16(min(head.count+tail.count, uncounted)))
	return append(append(append(b, head.data...), tail.data...), packEnd)
}
