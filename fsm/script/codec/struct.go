package codec

import (
	"iter"
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

const (
	maxIntegerBytes  = 32
	defaultAlignment = 8
)

// Struct returns the struct library. Native sizes and order are those of a
// little-endian 64-bit machine, wherever it runs.
func Struct() []lua.Entry {
	return []lua.Entry{
		{Name: "pack", Run: packStruct},
		{Name: "unpack", Run: unpackStruct},
		{Name: "size", Run: structSize},
	}
}

// field is one letter of a format, with the modes that are in force there.
type field struct {
	letter       byte
	size         int
	littleEndian bool
	alignment    int
}

// padding returns the bytes that come before the field if it is next at an offset.
func (f field) padding(offset int) int {
	if f.size == 0 || f.letter == 'c' {
		return 0
	}
	unit := min(f.size, f.alignment)
	return (unit - offset&(unit-1)) & (unit - 1)
}

// fields yields the fields of the format, which is the first argument.
func fields(s *lua.State) iter.Seq[field] {
	format := s.TextArg(1)
	s.Step(valueSteps * (1 + len(format)))
	format = lua.CString(format)
	number := func(fallback int) (n int) {
		if format == "" || !isDigit(format[0]) {
			return fallback
		}
		for ; format != "" && isDigit(format[0]); format = format[1:] {
			n = 10*n + int(format[0]-'0')
			if n > math.MaxInt32 {
				s.Errorf("integral size overflow")
			}
		}
		return n
	}
	return func(yield func(field) bool) {
		for f := (field{littleEndian: true, alignment: 1}); format != ""; {
			f.letter, format = format[0], format[1:]
			switch f.letter {
			case ' ':
				continue
			case '<', '>':
				f.littleEndian = f.letter == '<'
				continue
			case '!':
				if f.alignment = number(defaultAlignment); f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
					s.Errorf("alignment %d is not a power of 2", f.alignment)
				}
				continue
			case 'i', 'I':
				if f.size = number(4); f.size > maxIntegerBytes {
					s.Errorf("integral size %d is larger than limit of %d", f.size, maxIntegerBytes)
				}
			case 'c':
				f.size = number(1)
			default:
				i := strings.IndexByte("sxbBhHflLTd", f.letter)
				s.CheckArg(i >= 0, 1, "invalid format option '"+string([]byte{f.letter})+"'")
				f.size = [...]int{0, 1, 1, 1, 2, 2, 4, 8, 8, 8, 8}[i]
			}
			if !yield(f) {
				return
			}
		}
	}
}

func addInteger(out *lua.Buffer, n uint64, size int, littleEndian bool) {
	for i := range size {
		if !littleEndian {
			i = size - 1 - i
		}
		out.AddBytes(byte(n >> (8 * i)))
	}
}

func readInteger(data string, littleEndian bool) (n uint64) {
	for i := range len(data) {
		if littleEndian {
			i = len(data) - 1 - i
		}
		n = n<<8 | uint64(data[i])
	}
	return n
}

func signExtend(n uint64, size int) int64 {
	unused := 64 - 8*min(size, 8)
	return int64(n<<unused) >> unused
}

func packStruct(s *lua.State) {
	out, arg := s.Buffer(), 1
	for f := range fields(s) {
		addInteger(&out, 0, f.padding(out.Len()), true)
		if f.letter == 'x' {
			out.AddBytes(0)
			continue
		}
		arg++
		if arg == len(s.Args())+1 {
			s.CheckArg(false, arg, f.takes()+" expected, got nil")
		}
		switch f.letter {
		case 's':
			out.Add(s.TextArg(arg))
			out.AddBytes(0)
		case 'c':
			text := s.TextArg(arg)
			s.CheckArg(len(text) >= f.size, arg+1, "string too short")
			if f.size > 0 {
				text = text[:f.size]
			}
			out.Add(text)
		default:
			s.Step(f.size)
			addInteger(&out, f.bitsOf(s.NumberArg(arg)), f.size, f.littleEndian)
		}
	}
	s.Push(out.Value())
}

// takes names the type of the field's value.
func (f field) takes() string {
	if f.letter == 's' || f.letter == 'c' {
		return "string"
	}
	return "number"
}

func (f field) bitsOf(x float64) uint64 {
	switch {
	case f.letter == 'd':
		return lua.Bits(x)
	case f.letter != 'f':
		return lua.ToUint64(x)
	case math.IsNaN(x):
		return 0xffc00000 // the one form of lua.Bits, narrowed
	}
	return uint64(math.Float32bits(float32(x)))
}

func (f field) numberOf(bits uint64) float64 {
	switch {
	case f.letter == 'd':
		return math.Float64frombits(bits)
	case f.letter == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case f.letter >= 'a':
		return float64(signExtend(bits, f.size))
	}
	return float64(bits)
}

func unpackStruct(s *lua.State) {
	format, data, at, count := fields(s), s.TextArg(2), s.IntArgOr(3, 1)-1, 0
	s.CheckArg(at != -1, 3, "offset must be 1 or greater")
	for f := range format {
		at += f.padding(at)
		s.CheckArg(at >= 0 && f.size <= len(data)-at, 2, "data string too short")
		count++
		if count > lua.MaxResults {
			s.Errorf("stack overflow (too many results)")
		}
		switch f.letter {
		case 'x':
			count--
		case 's':
			text := lua.CString(data[at:])
			s.Scan(len(text))
			if at+len(text) == len(data) {
				s.Errorf("unfinished string in data")
			}
			s.Push(lua.String(text))
			f.size = len(text) + 1
		case 'c':
			if f.size == 0 {
				count--
				f.size = popSize(s, count, len(data)-at)
			}
			s.Push(lua.String(data[at : at+f.size]))
		default:
			s.Push(lua.Number(f.numberOf(readInteger(data[at:at+f.size], f.littleEndian))))
		}
		at += f.size
	}
	s.Push(lua.Int(at + 1))
}

// popSize takes back the last of count results, as the length of a c0 field.
func popSize(s *lua.State, count, left int) int {
	size, ok := 0.0, count > 0
	if ok {
		size, ok = s.ToNumber(s.Pop())
	}
	if !ok {
		s.Errorf("format 'c0' needs a previous size")
	}
	s.CheckArg(lua.ToUint64(size) <= uint64(left), 2, "data string too short")
	return int(lua.ToUint64(size))
}

func structSize(s *lua.State) {
	size := 0
	for f := range fields(s) {
		s.CheckArg(f.letter != 's', 1, "option 's' has no fixed size")
		s.CheckArg(f.letter != 'c' || f.size > 0, 1, "option 'c0' has no fixed size")
		size += f.padding(size) + f.size
	}
	s.Push(lua.Int(size))
}
