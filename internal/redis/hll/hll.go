// Package hll is the HyperLogLog of PFADD and PFCOUNT. A sketch is a string in
// Redis's format, so that either server can use one that the other made:
//
//	"HYLL", the form (0 dense, 1 sparse), three unused bytes
//	a cached count: eight bytes, little-endian, stale if the top bit is set
//	the registers, as dense.go or sparse.go describes
//
// Users can store any string, so nothing here trusts one.
package hll

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

const (
	indexBits = 14
	// RegisterCount is how many registers a sketch has.
	RegisterCount = 1 << indexBits

	magic       = "HYLL"
	formAt      = 4
	cacheAt     = 8
	headerBytes = 16
	staleAt     = headerBytes - 1
	staleBit    = 0x80

	formDense  = 0
	formSparse = 1
)

// Sketch is a string that Parse has accepted. Its registers may still be corrupt:
// the functions that find that out report false.
type Sketch string

// Empty has seen nothing: it is sparse, with one run of zeros and no cached count.
const Empty Sketch = magic + "\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x80" + "\x7f\xff"

// Parse reports whether a string has the header of a sketch.
func Parse(text string) (Sketch, bool) {
	ok := len(text) >= headerBytes && strings.HasPrefix(text, magic) &&
		(text[formAt] == formSparse || (text[formAt] == formDense && len(text) == denseBytes))
	return Sketch(text), ok
}

// IsDense reports whether the sketch has its dense form.
func (s Sketch) IsDense() bool { return s[formAt] == formDense }

// Count estimates how many distinct elements the sketch has seen.
func (s Sketch) Count() (count int64, ok bool) {
	if s[staleAt]&staleBit == 0 {
		return int64(binary.LittleEndian.Uint64([]byte(s[cacheAt:headerBytes]))), true
	}
	var registers Registers
	ok = registers.Merge(s)
	return registers.Count(), ok
}

// Add returns the sketch after it has seen some elements. A sparse one turns
// dense rather than grow past maxSparseBytes.
func (s Sketch) Add(elements []string, maxSparseBytes int64) (_ Sketch, ok bool) {
	e := editor{original: s, maxSparseBytes: maxSparseBytes}
	var offered [RegisterCount]uint8 // spares a walk through a sparse sketch for each repeat
	for _, element := range elements {
		if index, rank := place(element); rank > offered[index] {
			if offered[index] = rank; !e.raise(index, rank) {
				return "", false
			}
		}
	}
	return e.result(), true
}

// Absorb returns the sketch raised to some registers, and dense if that is asked for.
func (s Sketch) Absorb(registers *Registers, dense bool, maxSparseBytes int64) (_ Sketch, ok bool) {
	e := editor{original: s, data: []byte(s), maxSparseBytes: maxSparseBytes, changed: true}
	if dense || s.IsDense() {
		if !e.densify(*registers) {
			return "", false
		}
		return e.result(), true
	}
	for index := range RegisterCount {
		if rank := registers.at(index); rank > 0 && !e.raise(index, rank) {
			return "", false
		}
	}
	return e.result(), true
}

// editor changes a copy of a sketch, which it makes at the first element.
type editor struct {
	original       Sketch
	data           []byte
	maxSparseBytes int64
	changed        bool
}

// raise makes a register at least rank.
func (e *editor) raise(index int, rank uint8) (ok bool) {
	if e.data == nil {
		e.data = []byte(e.original)
	}
	if e.data[formAt] == formSparse {
		return e.raiseSparse(index, rank)
	}
	if denseRegister(e.data, index) < rank {
		setDenseRegister(e.data, index, rank)
		e.changed = true
	}
	return true
}

// densify gives the sketch its dense form, with no register lower than a floor.
func (e *editor) densify(floor Registers) (ok bool) {
	if !floor.Merge(e.view()) {
		return false
	}
	e.data = floor.appendDense(e.data[:headerBytes])
	e.data[formAt], e.changed = formDense, true
	return true
}

func (e *editor) result() Sketch {
	if !e.changed {
		return e.original
	}
	e.data[staleAt] |= staleBit
	return e.view()
}

// view returns the sketch as it is until the next change.
func (e *editor) view() Sketch { return Sketch(unsafe.String(unsafe.SliceData(e.data), len(e.data))) }
