package hll

import (
	"encoding/binary"
	"slices"
)

// Whole sketches are worked on a group of eight registers at a time, which is six bytes of the dense form, or a
// word with a register in each byte. That takes a tenth of the time.
const (
	groupRegisters = 8
	groupBytes     = groupRegisters * registerBits / 8
	groupCount     = RegisterCount / groupRegisters
)

// groupAt returns a group's bytes in the lowest of a word. It reads from two bytes before
// the group, since the first has the header there, whereas the last has nothing after it.
func groupAt(s Sketch, group int) uint64 {
	end := headerBytes + (group+1)*groupBytes
	return binary.LittleEndian.Uint64([]byte(s[end-8:end])) >> 16
}

// unpack gives each register of a group a byte, by moving halves apart three times.
func unpack(w uint64) uint64 {
	w = w&0x0000000000ffffff | w<<8&0x00ffffff00000000
	w = w&0x00000fff00000fff | w<<4&0x0fff00000fff0000
	return w&0x003f003f003f003f | w<<2&0x3f003f003f003f00
}

// pack undoes unpack.
func pack(w uint64) uint64 {
	w = w&0x003f003f003f003f | w&0x3f003f003f003f00>>2
	w = w&0x00000fff00000fff | w&0x0fff00000fff0000>>4
	return w&0x0000000000ffffff | w&0x00ffffff00000000>>8
}

// higherOfEach returns the higher of each two registers of unpacked groups.
func higherOfEach(a, b uint64) uint64 {
	const topBits = 0x8080808080808080
	excess := (a | topBits) - b // a byte keeps its top bit unless b's is higher
	kept := excess & topBits
	return b + excess&(kept-kept>>7)
}

func (r *Registers) group(group int) []byte { return r[group*groupRegisters:][:groupRegisters] }

func (r *Registers) mergeDense(s Sketch) {
	s = s[:denseBytes]
	for group := range groupCount {
		own := r.group(group)
		binary.LittleEndian.PutUint64(own, higherOfEach(binary.LittleEndian.Uint64(own), unpack(groupAt(s, group))))
	}
}

// appendDense appends the registers in their dense form.
func (r *Registers) appendDense(data []byte) []byte {
	data = slices.Grow(data, groupCount*groupBytes+2)
	for group := range groupCount {
		data = binary.LittleEndian.AppendUint64(data, pack(binary.LittleEndian.Uint64(r.group(group))))
		data = data[:len(data)-(8-groupBytes)]
	}
	return data
}
