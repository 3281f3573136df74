package strings

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"
)

// line is a piece of a long string, for work in which the order of bytes does not matter. Code that
// spells out a line's words checks no bounds, and takes half the time of a loop over words.
type line [8]uint64

const lineBytes = 64

// bytesOf returns a text's own bytes, which must not be changed.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// linesOf returns the whole lines that data starts with, without copying them.
func linesOf(data []byte) []line {
	if len(data) < lineBytes {
		return nil
	}
	return unsafe.Slice((*line)(unsafe.Pointer(&data[0])), len(data)/lineBytes)
}

// uniformBlocks has a block of clear bits, and one of set bits. Go compares strings with
// vector instructions, so a search passes over such blocks faster than over their words.
var uniformBlocks = [2]string{strings.Repeat("\x00", 2048), strings.Repeat("\xff", 2048)}

// bitAt numbers bits from the highest of the first byte. Past the end, all are 0.
func bitAt(text string, offset int64) int64 {
	if offset/8 >= int64(len(text)) {
		return 0
	}
	return int64(text[offset/8] >> (7 - offset%8) & 1)
}

func firstWord(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }

// countBits counts the set bits from one offset up to another.
func countBits(text string, from, to int64) int64 {
	if from >= to {
		return 0
	}
	text = text[from/8 : (to+7)/8]
	before, after := text[0]>>(8-from%8), text[len(text)-1]<<((to-1)%8+1)
	return int64(countAllBits(text) - bits.OnesCount8(before) - bits.OnesCount8(after))
}

// countAllBits goes through four quarters of a text side by side. The processor then
// fetches more of it at once, which gains a fifth on a text that is not in the cache.
func countAllBits(text string) (count int) {
	lines := linesOf(bytesOf(text))
	quarter := len(lines) / 4
	for i := range quarter {
		count += lines[i].count()
		count += lines[i+quarter].count()
		count += lines[i+2*quarter].count()
		count += lines[i+3*quarter].count()
	}
	for i := 4 * quarter; i < len(lines); i++ {
		count += lines[i].count()
	}
	for _, b := range bytesOf(text[len(lines)*lineBytes:]) {
		count += bits.OnesCount8(b)
	}
	return count
}

func (l *line) count() (count int) {
	count += bits.OnesCount64(l[0])
	count += bits.OnesCount64(l[1])
	count += bits.OnesCount64(l[2])
	count += bits.OnesCount64(l[3])
	count += bits.OnesCount64(l[4])
	count += bits.OnesCount64(l[5])
	count += bits.OnesCount64(l[6])
	count += bits.OnesCount64(l[7])
	return count
}

// findBit returns the first offset with a bit, or else to.
func findBit(text string, bit, from, to int64) int64 {
	for from < to && bitAt(text, from) != bit {
		from++
		if from%8 == 0 {
			from += 8 * int64(uniformLength(text[from/8:to/8], 1-bit))
		}
	}
	return from
}

// uniformLength returns how many bytes at the start of a text have only one kind of bit.
func uniformLength(text string, bit int64) int {
	block, rest := uniformBlocks[bit], text
	for strings.HasPrefix(rest, block) {
		rest = rest[len(block):]
	}
	for len(rest) >= 8 && firstWord(rest) == firstWord(block) {
		rest = rest[8:]
	}
	for rest != "" && rest[0] == block[0] {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}
