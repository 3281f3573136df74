package hll

import (
	"encoding/binary"
	"slices"
)

// The sparse form is a series of runs of equal registers, which cover them all:
//
//	00llllll            l+1 zeros
//	01llllll llllllll   l+1 zeros
//	1rrrrrll            l+1 registers of rank r+1
const (
	longZerosBit = 0x40
	rankedBit    = 0x80

	shortZerosMax = 64
	rankedRunMax  = 4
	sparseRankMax = 32

	// sparseBytesMax is the size of a sketch with the longest run code for every register.
	sparseBytesMax = headerBytes + 2*RegisterCount

	// joinSteps is how far from a change runs are joined again. It is as in
	// Redis, so that the same elements give the same bytes.
	joinSteps = 5
)

type run struct {
	rank   uint8
	length int
}

// runAt reads the run at an offset, and returns where it ends. That is past the
// end of data if the run is cut short.
func runAt[T Sketch | []byte](data T, at int) (r run, end int) {
	switch code := data[at]; {
	case code&rankedBit != 0:
		return run{code>>2&(sparseRankMax-1) + 1, int(code%rankedRunMax) + 1}, at + 1
	case code&longZerosBit == 0:
		return run{0, int(code) + 1}, at + 1
	case at+1 < len(data):
		return run{0, int(code&^longZerosBit)<<8 + int(data[at+1]) + 1}, at + 2
	}
	return run{}, at + 2
}

func (r run) appendTo(data []byte) []byte {
	switch l := r.length - 1; {
	case r.length == 0:
		return data
	case r.rank > 0:
		return append(data, rankedBit|(r.rank-1)<<2|byte(l))
	case r.length > shortZerosMax:
		return append(data, longZerosBit|byte(l>>8), byte(l))
	default:
		return append(data, byte(l))
	}
}

func (r *Registers) mergeSparse(s Sketch) (ok bool) {
	index := 0
	for at := headerBytes; at < len(s); {
		var next run
		if next, at = runAt(s, at); at > len(s) || index+next.length > RegisterCount {
			return false
		}
		for i := index; next.rank > 0 && i < index+next.length; i++ {
			r.raise(uint(i), next.rank)
		}
		index += next.length
	}
	return index == RegisterCount
}

// skipRuns returns the offset and the first register of a run that lies before the one that holds
// a register, or else of the first run.
func skipRuns(data []byte, index int) (at, first int) {
	for next, nextFirst := headerBytes, 0; next+8 <= len(data); {
		size, length := measureRuns(data[next:])
		if nextFirst+length > index {
			break
		}
		at, first = next, nextFirst
		next, nextFirst = next+size, nextFirst+length
	}
	return max(at, headerBytes), first
}

// measureRuns returns the bytes and the registers of the first eight runs, or of only the first if any takes two bytes.
func measureRuns(data []byte) (size, length int) {
	const lowBits, evenBytes = 0x0101010101010101, 0x00ff00ff00ff00ff
	codes := binary.LittleEndian.Uint64(data)
	ranked := codes / rankedBit & lowBits
	if codes/longZerosBit&lowBits&^ranked != 0 {
		r, end := runAt(data, 0)
		return end, r.length
	}
	lengths := codes&^(ranked*(0x100-rankedRunMax)) + lowBits
	pairs := lengths&evenBytes + lengths>>8&evenBytes
	return 8, int(pairs * 0x0001000100010001 >> 48)
}

// raiseSparse splits the run that holds a register into up to three.
func (e *editor) raiseSparse(index int, rank uint8) (ok bool) {
	if len(e.data) > sparseBytesMax {
		return false
	}
	var old run
	end, first := skipRuns(e.data, index)
	previous, start := end, end
	for first+old.length <= index {
		if end >= len(e.data) {
			return false
		}
		previous, start, first = start, end, first+old.length
		old, end = runAt(e.data, start)
	}
	if old.rank >= rank {
		return true
	}
	codes := run{old.rank, index - first}.appendTo(make([]byte, 0, 5))
	codes = run{rank, 1}.appendTo(codes)
	codes = run{old.rank, first + old.length - index - 1}.appendTo(codes)
	if growth := len(codes) - (end - start); rank > sparseRankMax || (growth > 0 && int64(len(e.data)+growth) > e.maxSparseBytes) {
		return e.densify(Registers{}) && e.raise(index, rank)
	}
	e.data, e.changed = slices.Replace(e.data, start, end, codes...), true
	e.joinRuns(previous)
	return true
}

func (e *editor) joinRuns(at int) {
	for step := 0; step < joinSteps && at+1 < len(e.data); step++ {
		this, end := runAt(e.data, at)
		if this.rank > 0 {
			if next, _ := runAt(e.data, end); next.rank == this.rank && this.length+next.length <= rankedRunMax {
				e.data[at] += byte(next.length) // the length is in the lowest bits
				e.data, end = slices.Delete(e.data, end, end+1), at
			}
		}
		at = end
	}
}
