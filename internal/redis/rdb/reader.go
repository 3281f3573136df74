package rdb

import (
	"iter"
	"strconv"
)

// itemBytes is what each element costs of the budget beyond its text. It is
// about what one takes in memory, and it bounds the time spent on tiny ones.
const itemBytes = 48

// The top two bits of a length's first byte say how it goes on.
const (
	length14 = 0x40 // 14 bits, big-endian. Below this, the byte is the length
	length32 = 0x80
	length64 = 0x81

	// In place of a string's length:
	textInt8       = 0xc0
	textInt16      = 0xc1
	textInt32      = 0xc2
	textCompressed = 0xc3
)

// Reader reads the body of a payload. After the first error every method
// returns a zero value, so a caller reads all it expects and checks once.
type Reader struct {
	rest string
	*account
	// input is nil unless rest is refilled from a stream.
	input *input
}

// account is shared by a Reader and the Readers of the strings nested in it.
type account struct {
	budget int64
	err    error
	// isAtLevel1 is for DecodeAtLevel1.
	isAtLevel1 bool
}

// More reports whether there is more to read.
func (r *Reader) More() bool { return r.err == nil && r.rest != "" }

// Close returns the first error, or an error if anything is left unread.
func (r *Reader) Close() error {
	r.end()
	return r.err
}

// Byte reads one byte.
func (r *Reader) Byte() (b byte) {
	if r.has(1) {
		b, r.rest = r.rest[0], r.rest[1:]
	}
	return b
}

// Text reads a string, which may share the payload.
func (r *Reader) Text() string { return r.charged(r.blob()) }

// blob is Text for a string that costs only what it takes to unpack.
func (r *Reader) blob() string { return r.textIn(r.textForm()) }

// textForm is what comes ahead of a string: its first byte, the bytes that follow, and how long it is.
type textForm struct {
	first        byte
	stored, size uint64
}

func (r *Reader) textForm() textForm {
	switch first := r.Byte(); first {
	case textInt8, textInt16, textInt32:
		return textForm{first: first, stored: 1 << (first - textInt8)}
	case textCompressed:
		return textForm{first, r.length(), r.length()}
	default:
		size := r.lengthFrom(first)
		return textForm{first, size, size}
	}
}

func (r *Reader) textIn(form textForm) string {
	switch form.first {
	case textInt8, textInt16, textInt32:
		return r.decimal(form.stored)
	case textCompressed:
		return r.decompress(r.take(form.stored), form.size)
	default:
		return r.take(form.stored)
	}
}

// nested reads a string that has a structure of its own.
func (r *Reader) nested() *Reader { return &Reader{rest: r.blob(), account: r.account} }

func (r *Reader) length() uint64 { return r.lengthFrom(r.Byte()) }

func (r *Reader) lengthFrom(first byte) uint64 {
	switch {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | r.bigEndian(1)
	case first == length32:
		return r.bigEndian(4)
	}
	r.require(first == length64)
	return r.bigEndian(8)
}

// items reads a count and yields that many times.
func (r *Reader) items() iter.Seq[uint64] { return r.times(r.length()) }

// times stops at the first error. Each turn must read something: then a false
// count costs no time or memory.
func (r *Reader) times(count uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := uint64(0); i < count && r.err == nil; i++ {
			if !yield(i) {
				return
			}
		}
	}
}

func (r *Reader) take(size uint64) (taken string) {
	if r.has(size) {
		taken, r.rest = r.rest[:size], r.rest[size:]
	}
	return taken
}

func (r *Reader) bigEndian(size uint64) (n uint64) {
	for _, b := range []byte(r.take(size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *Reader) littleEndian(size uint64) (n uint64) {
	for i, b := range []byte(r.take(size)) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// decimal reads a signed little-endian integer, and spells it out.
func (r *Reader) decimal(size uint64) string {
	return signedDecimal(r.littleEndian(size), 8*size)
}

func signedDecimal(n, bits uint64) string {
	return strconv.FormatInt(int64(n<<(64-bits))>>(64-bits), 10)
}

// charged returns text once it has been paid for as an element.
func (r *Reader) charged(text string) string {
	if !r.charge(uint64(len(text)) + itemBytes) {
		return ""
	}
	return text
}

// charge takes from the budget, and reports whether all is still well.
func (a *account) charge(bytes uint64) bool {
	if bytes > uint64(a.budget) {
		a.fail(ErrTooLarge)
	} else {
		a.budget -= int64(bytes)
	}
	return a.err == nil
}

// require fails unless a condition holds, and reports whether all is still well.
func (a *account) require(condition bool) bool {
	if !condition {
		a.fail(ErrMalformed)
	}
	return a.err == nil
}

func (a *account) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (r *Reader) end() { r.require(r.rest == "") }
