// Package slot is Redis Cluster's way of spreading keys: each belongs to one of 16,384 slots.
package slot

import (
	"fmt"
	"strings"
)

const (
	// Bits is the width of a Slot.
	Bits = 14
	// Count is the number of slots.
	Count = 1 << Bits
)

// Slot is from 0 to Count-1.
type Slot int

// Of returns the slot of a key, a lock or a shard channel. If the name has a tag, only that counts.
func Of(name string) Slot {
	if tag := Tag(name); tag != "" {
		name = tag
	}
	var crc uint16
	for i := range len(name) {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^name[i]]
	}
	return Slot(crc % Count)
}

// Tag returns what stands between a name's first "{" and the next "}", or else "".
func Tag(name string) string {
	_, rest, _ := strings.Cut(name, "{")
	if tag, _, isClosed := strings.Cut(rest, "}"); isClosed {
		return tag
	}
	return ""
}

// crcTable is for the CRC-16 of XMODEM.
var crcTable = makeCRCTable()

func makeCRCTable() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*polynomial
		}
		table[i] = crc
	}
	return table
}

// Range is the slots from First to Last, both included.
type Range struct{ First, Last Slot }

// All is every slot.
var All = Range{0, Count - 1}

// Len returns the number of slots.
func (r Range) Len() int { return int(r.Last-r.First) + 1 }

// Has reports whether a slot is in the range.
func (r Range) Has(s Slot) bool { return r.First <= s && s <= r.Last }

// Within returns the part of the range that is in another, and whether there is one.
func (r Range) Within(other Range) (_ Range, overlaps bool) {
	common := Range{max(r.First, other.First), min(r.Last, other.Last)}
	return common, common.First <= common.Last
}

func (r Range) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Total counts the slots of some ranges.
func Total(ranges []Range) (slots int) {
	for _, r := range ranges {
		slots += r.Len()
	}
	return slots
}
