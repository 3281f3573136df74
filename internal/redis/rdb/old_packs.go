package rdb

import "strconv"

// longSize, in a ziplist or a zipmap, says that a size follows in four bytes.
const longSize = 254

// ziplist reads what Redis had for a listpack before 7.0:
//
//	its size and its last element's offset in four bytes each, its count in two
//	for each element: the size of the one before, a form, and the data
//	packEnd
func (r *Reader) ziplist() *pack {
	in := r.nested()
	size := uint64(len(in.rest))
	in.require(in.littleEndian(4) == size && in.littleEndian(4) < size)
	return &pack{Reader: in, element: ziplistElement, declared: in.littleEndian(2)}
}

func ziplistElement(r *Reader) string {
	const i16, i32, i64, i24, i8, zero, twelve = 0xc0, 0xd0, 0xe0, 0xf0, 0xfe, 0xf1, 0xfd
	r.oldSize()
	switch form := r.Byte(); {
	case form <= length32:
		return r.take(r.lengthFrom(form))
	case form == i8:
		return r.decimal(1)
	case form == i16:
		return r.decimal(2)
	case form == i24:
		return r.decimal(3)
	case form == i32:
		return r.decimal(4)
	case form == i64:
		return r.decimal(8)
	default:
		r.require(zero <= form && form <= twelve)
		return strconv.Itoa(int(form - zero))
	}
}

// zipmap reads the oldest form of a small hash:
//
//	its count in one byte
//	for each field: size, field, size, the count of spare bytes, value, those bytes
//	packEnd
func (r *Reader) zipmap() *pack {
	p := &pack{Reader: r.nested(), declared: uncounted}
	if fields := uint64(p.Byte()); fields < longSize {
		p.declared = 2 * fields
	}
	p.element = func(r *Reader) string {
		size, spare := r.oldSize(), byte(0)
		if isValue := p.count%2 == 0; isValue {
			spare = r.Byte()
		}
		element := r.take(size)
		r.take(uint64(spare))
		return element
	}
	return p
}

func (r *Reader) oldSize() uint64 {
	size := r.Byte()
	if r.require(size != packEnd) && size == longSize {
		return r.littleEndian(4)
	}
	return uint64(size)
}
