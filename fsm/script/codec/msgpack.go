package codec

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// The first bytes of MessagePack's forms. The sized forms of a type follow one
// another, each with twice the bytes of the one before.
const (
	mpFixMap   = 0x80
	mpFixArray = 0x90
	mpFixStr   = 0xa0
	mpNil      = 0xc0
	mpFalse    = 0xc2
	mpTrue     = 0xc3
	mpFloat32  = 0xca
	mpFloat64  = 0xcb
	mpUint8    = 0xcc
	mpInt8     = 0xd0
	mpStr8     = 0xd9
	mpArray16  = 0xdc
	mpMap16    = 0xde
	mpNegative = 0xe0

	// packDepth is the nesting at which a table is packed as nil, which ends cycles.
	packDepth = 16
)

// MessagePack returns the cmsgpack library.
func MessagePack() []lua.Entry {
	return []lua.Entry{
		{Name: "_NAME", Value: lua.String("cmsgpack")},
		{Name: "_VERSION", Value: lua.String("lua-cmsgpack 0.4.0")},
		{Name: "pack", Run: packMessages},
		{Name: "unpack", Run: func(s *lua.State) { unpackMessages(s, 0, 0) }},
		{Name: "unpack_one", Run: func(s *lua.State) { unpackMessages(s, 1, s.IntArgOr(2, 0)) }},
		{Name: "unpack_limit", Run: func(s *lua.State) { unpackMessages(s, s.IntArg(2), s.IntArgOr(3, 0)) }},
	}
}

type packer struct {
	s   *lua.State
	out lua.Buffer
}

func packMessages(s *lua.State) {
	s.CheckArg(len(s.Args()) > 0, 0, "MessagePack pack needs input.")
	p := packer{s, s.Buffer()}
	for _, v := range s.Args() {
		p.value(v, 0)
	}
	s.Push(p.out.Value())
}

func (p *packer) value(v lua.Value, depth int) {
	p.s.Step(valueSteps)
	switch kind := v.Kind(); {
	case kind == lua.KindBool && v.IsTrue():
		p.out.AddBytes(mpTrue)
	case kind == lua.KindBool:
		p.out.AddBytes(mpFalse)
	case kind == lua.KindNumber:
		p.number(v.Float())
	case kind == lua.KindString:
		p.header(len(v.Text()), mpFixStr, 32, mpStr8, 1)
		p.out.Add(v.Text())
	case kind == lua.KindTable && depth < packDepth:
		p.table(v.Table(), depth+1)
	default:
		p.out.AddBytes(mpNil)
	}
}

func (p *packer) tagged(tag byte, n uint64, size int) {
	p.out.AddBytes(tag)
	addInteger(&p.out, n, size, false)
}

// sized writes n in the first of a type's forms that has room for a magnitude.
func (p *packer) sized(n, magnitude uint64, tag byte, size int) {
	for size < 8 && magnitude>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	p.tagged(tag, n, size)
}

// header writes n within the fixed tag if it is below a bound, and else sized.
func (p *packer) header(n int, fixed byte, bound int, tag byte, size int) {
	if n < bound {
		p.out.AddBytes(fixed | byte(n))
	} else {
		p.sized(uint64(n), uint64(n), tag, size)
	}
}

func (p *packer) number(f float64) {
	switch n := lua.ToInt64(f); {
	case float64(n) != f && float64(float32(f)) == f:
		p.tagged(mpFloat32, uint64(math.Float32bits(float32(f))), 4)
	case float64(n) != f:
		p.tagged(mpFloat64, lua.Bits(f), 8)
	case n >= 0:
		p.header(int(n), 0, mpFixMap, mpUint8, 1)
	case n >= -32:
		p.out.AddBytes(byte(n))
	default:
		p.sized(uint64(n), uint64(^n)<<1, mpInt8, 1)
	}
}

func (p *packer) table(t *lua.Table, depth int) {
	if count, highest, ok := indexes(p.s, t); ok && count == highest {
		p.header(count, mpFixArray, 16, mpArray16, 2)
		for i := range count {
			p.value(p.s.Item(t, i+1), depth)
		}
		return
	}
	count := 0
	for range p.s.Pairs(t) {
		count++
	}
	p.header(count, mpFixMap, 16, mpMap16, 2)
	for key, value := range p.s.Pairs(t) {
		p.value(key, depth)
		p.value(value, depth)
	}
}

type unpacker struct {
	s    *lua.State
	rest string
}

// unpackMessages pushes up to limit values from an offset, after the offset of
// the next or -1. With neither a limit nor an offset it pushes just the values, all.
func unpackMessages(s *lua.State, limit, offset int) {
	data := s.TextArg(1)
	if offset < 0 || limit < 0 {
		s.Errorf("Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	} else if offset > len(data) {
		s.Errorf("Start offset %d greater than input length %d.", offset, len(data))
	}
	u, all := unpacker{s, data[offset:]}, limit == 0 && offset == 0
	var values []lua.Value
	for u.rest != "" && (all || len(values) < limit) {
		if len(values) == lua.MaxResults {
			u.overflow()
		}
		s.Step(valueSteps)
		values = append(values, u.value(0))
	}
	switch {
	case all:
	case u.rest == "":
		s.Push(lua.Int(-1))
	default:
		s.Push(lua.Int(len(data) - len(u.rest)))
	}
	s.PushAll(values...)
}

func (u *unpacker) overflow() {
	u.s.Errorf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
}

func (u *unpacker) take(n uint64) (taken string) {
	if n > uint64(len(u.rest)) {
		u.s.Errorf("Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

func (u *unpacker) unsigned(size uint64) uint64 { return readInteger(u.take(size), false) }

func (u *unpacker) value(depth int) lua.Value {
	u.s.Step(valueSteps)
	switch tag := u.unsigned(1); {
	case tag < mpFixMap || tag >= mpNegative:
		return lua.Int(int(int8(tag)))
	case tag < mpFixArray:
		return u.table(tag-mpFixMap, true, depth)
	case tag < mpFixStr:
		return u.table(tag-mpFixArray, false, depth)
	case tag < mpNil:
		return lua.String(u.take(tag - mpFixStr))
	case tag == mpNil:
		return lua.Nil
	case tag == mpFalse || tag == mpTrue:
		return lua.Bool(tag == mpTrue)
	case tag == mpFloat32:
		return lua.Number(float64(math.Float32frombits(uint32(u.unsigned(4)))))
	case tag == mpFloat64:
		return lua.Number(math.Float64frombits(u.unsigned(8)))
	case tag >= mpMap16:
		return u.table(u.unsigned(2<<(tag-mpMap16)), true, depth)
	case tag >= mpArray16:
		return u.table(u.unsigned(2<<(tag-mpArray16)), false, depth)
	case tag >= mpStr8:
		return lua.String(u.take(u.unsigned(1 << (tag - mpStr8))))
	case tag >= mpInt8 && tag < mpInt8+4:
		size := 1 << (tag - mpInt8)
		return lua.Number(float64(signExtend(u.unsigned(uint64(size)), size)))
	case tag >= mpUint8 && tag < mpInt8:
		return lua.Number(float64(u.unsigned(1 << (tag - mpUint8))))
	}
	u.s.Errorf("Bad data format in input.")
	return lua.Nil
}

// table allocates as entries arrive, since their stated count may be false.
func (u *unpacker) table(count uint64, isMap bool, depth int) lua.Value {
	if depth == maxDepth {
		u.overflow()
	}
	u.s.Descend()
	t := u.s.NewTable(0, 0)
	for i := range int(count) {
		key := lua.Int(i + 1)
		if isMap {
			key = u.value(depth + 1)
		}
		u.s.RawSet(t, key, u.value(depth+1))
	}
	u.s.Ascend()
	return t.Value()
}
