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

// flipRegister inverts some bits of the register that starts at a bit of data's first byte.
func flipRegister(data []byte, shift int, flipped uint8) {
	data[0] ^= flipped << shift
	if shift+registerBits > 8 {
		data[1] ^= flipped >> (8 - shift)
	}
}

func setDenseRegister(data []byte, index int, rank uint8) {
	at, shift := densePlace(index)
	flipRegister(data[at:], shift, denseRegister(data, index)^rank)
}

// IsRaisedBy reports whether seeing an element would change a dense sketch.
func (s Sketch) IsRaisedBy(element string) bool {
	index, rank := place(element)
	return denseRegister(s, index) < rank
}

// Buffer is a string that can be changed in place.
type Buffer interface {
	// View returns the contents, which are valid until the next call of Writable.
	View() string
	// Writable returns the bytes from one offset up to another, for the caller to change.
	Writable(from, to int) []byte
}

// AddDense is Sketch.Add in place, for a dense sketch that at least one of the elements raises.
func AddDense(buffer Buffer, elements []string) {
	buffer.Writable(staleAt, staleAt+1)[0] |= staleBit
	sketch := Sketch(buffer.View())
	for _, element := range elements {
		index, rank := place(element)
		if old := denseRegister(sketch, index); old < rank {
			at, shift := densePlace(index)
			flipRegister(buffer.Writable(at, min(at+2, denseBytes)), shift, old^rank)
			sketch = Sketch(buffer.View())
		}
	}
}
