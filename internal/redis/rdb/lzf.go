package rdb

// lzfBestRatio is the most that LZF can save: 3 bytes stand for up to 264.
const lzfBestRatio = 88

// decompress unpacks LZF, which is a run of
//
//	000LLLLL, and L+1 bytes as they are
//	LLLddddd dddddddd: L+2 bytes of the output again, from d+1 bytes back
//	111ddddd LLLLLLLL dddddddd: the same, for L+9 bytes
func (r *Reader) decompress(packed string, size uint64) string {
	if !r.require(size <= uint64(len(packed))*lzfBestRatio) || !r.mayHold(size) || !r.charge(size) {
		return ""
	}
	in, out := Reader{rest: packed, account: r.account}, make([]byte, 0, size)
	for in.More() {
		control := int(in.Byte())
		length, low := control>>5, control&0x1f
		if length == 0 {
			if literal := in.take(uint64(low) + 1); r.require(len(literal) <= cap(out)-len(out)) {
				out = append(out, literal...)
			}
			continue
		}
		if length == 7 {
			length += int(in.Byte())
		}
		from := len(out) - (low<<8 | int(in.Byte())) - 1
		if length += 2; r.require(from >= 0 && length <= cap(out)-len(out)) {
			for i := range length { // byte by byte, as the run may overlap itself
				out = append(out, out[from+i])
			}
		}
	}
	if !r.require(len(out) == cap(out)) {
		return ""
	}
	return view(out)
}
