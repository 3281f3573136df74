package hll

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// Whole sketches are worked on a group of eight registers at a time, which is six bytes of the dense form.
const (
	groupRegisters = 8
	groupBytes     = groupRegisters * registerBits / 8
	groupCount     = RegisterCount / groupRegisters
)

// group has its registers in the lowest 48 bits, from the low bit up.
type group uint64

func (g group) register(i int) uint8 { return uint8(g >> (i * registerBits) & registerMask) }

// raisedTo returns the higher of each two registers. It ignores any bits of the other group above those.
func (g group) raisedTo(other group) group {
	const topBits = 0x820820820820
	differing := g ^ other
	// A register keeps its top bit unless the other's lower five bits are more.
	byLowerBits := (g | topBits) - other&^topBits
	// Where the top bits differ, they decide instead.
	isLower := (differing&other | ^(differing | byLowerBits)) & topBits
	return g ^ differing&(isLower<<1-isLower>>(registerBits-1))
}

// mergeDense takes four groups at a time, so that it checks fewer bounds.
func (r *Registers) mergeDense(s Sketch) {
	data := (*[denseBytes]byte)(unsafe.Slice(unsafe.StringData(string(s)), len(s)))
	for i := range groupCount / 4 {
		own, bytes := (*[4]group)(r[4*i:]), (*[4 * groupBytes]byte)(data[headerBytes+i*4*groupBytes:])
		own[0] = own[0].raisedTo(group(binary.LittleEndian.Uint64(bytes[0:])))
		own[1] = own[1].raisedTo(group(binary.LittleEndian.Uint64(bytes[6:])))
		own[2] = own[2].raisedTo(group(binary.LittleEndian.Uint64(bytes[12:])))
		own[3] = own[3].raisedTo(group(binary.LittleEndian.Uint64(bytes[16:]) >> 16))
	}
}

// appendDense appends the registers in their dense form.
func (r *Registers) appendDense(data []byte) []byte {
	const spareBytes = 8 - groupBytes
	data = slices.Grow(data, groupCount*groupBytes+spareBytes)
	for _, g := range r {
		data = binary.LittleEndian.AppendUint64(data, uint64(g))
		data = data[:len(data)-spareBytes]
	}
	return data
}
