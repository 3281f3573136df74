package hll

// The dense form has six bits for each register, filling bytes from the low bit up.
const (
	registerBits = 6
	registerMask = 1<<registerBits - 1
	denseBytes   = headerBytes + RegisterCount*registerBits/8
)

// densePlace returns the byte at which a register starts, and the bit in it.
func densePlace(index int) (at, shift int) {
	return headerBytes + index*registerBits/8, index * registerBits % 8
}

func denseRegister[T Sketch | []byte](data T, index int) uint8 {
	at, shift := densePlace(index)
	rank := data[at] >> shift
	if shift+registerBits > 8 {
		rank |= data[at+1] << (8 - shift)
	}
	return rank & registerMask
}

func setDenseRegister(data []byte, index int, rank uint8) {
	at, shift := densePlace(index)
	flipped := denseRegister(data, index) ^ rank
	data[at] ^= flipped << shift
	if shift+registerBits > 8 {
		data[at+1] ^= flipped >> (8 - shift)
	}
}
