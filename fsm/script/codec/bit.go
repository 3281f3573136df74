// Package codec is the libraries that Redis adds to Lua: cjson, cmsgpack, struct
// and bit. Every function charges the run for its work and its memory.
package codec

import (
	"fmt"
	"math/bits"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

const (
	// valueSteps is the cost of encoding or decoding one value.
	valueSteps = 12
	// maxDepth bounds the recursion of any encoder or decoder.
	maxDepth = 4000
)

// Bit returns the bit library, which works on 32 bits and gives signed results.
func Bit() []lua.Entry {
	return []lua.Entry{
		{Name: "tobit", Run: func(s *lua.State) { pushWord(s, wordArg(s, 1)) }},
		{Name: "bnot", Run: func(s *lua.State) { pushWord(s, ^wordArg(s, 1)) }},
		{Name: "bswap", Run: func(s *lua.State) { pushWord(s, bits.ReverseBytes32(wordArg(s, 1))) }},
		{Name: "band", Run: fold(func(a, b uint32) uint32 { return a & b })},
		{Name: "bor", Run: fold(func(a, b uint32) uint32 { return a | b })},
		{Name: "bxor", Run: fold(func(a, b uint32) uint32 { return a ^ b })},
		{Name: "lshift", Run: shift(func(w uint32, n int) uint32 { return w << n })},
		{Name: "rshift", Run: shift(func(w uint32, n int) uint32 { return w >> n })},
		{Name: "arshift", Run: shift(func(w uint32, n int) uint32 { return uint32(int32(w) >> n) })},
		{Name: "rol", Run: shift(bits.RotateLeft32)},
		{Name: "ror", Run: shift(func(w uint32, n int) uint32 { return bits.RotateLeft32(w, -n) })},
		{Name: "tohex", Run: toHex},
	}
}

// wordArg rounds an argument and takes it modulo 2^32. Adding the bias leaves
// just that in the low bits of the sum.
func wordArg(s *lua.State, i int) uint32 {
	const bias = 1<<52 + 1<<51
	s.Step(2)
	return uint32(lua.Bits(s.NumberArg(i) + bias))
}

func pushWord(s *lua.State, word uint32) { s.Push(lua.Int(int(int32(word)))) }

func fold(combine func(a, b uint32) uint32) lua.Native {
	return func(s *lua.State) {
		word := wordArg(s, 1)
		for i := len(s.Args()); i > 1; i-- {
			word = combine(word, wordArg(s, i))
		}
		pushWord(s, word)
	}
}

func shift(move func(word uint32, n int) uint32) lua.Native {
	return func(s *lua.State) { pushWord(s, move(wordArg(s, 1), int(wordArg(s, 2)%32))) }
}

// toHex gives the last n digits, in upper case if n is negative.
func toHex(s *lua.State) {
	const digits = 8
	word, n, layout := wordArg(s, 1), digits, "%08x"
	if len(s.Args()) > 1 {
		n = int(int32(wordArg(s, 2)))
	}
	if n < 0 {
		n, layout = -n, "%08X"
	}
	s.Step(3 * valueSteps)
	s.Alloc(digits)
	s.Push(lua.String(fmt.Sprintf(layout, word)[digits-min(n, digits):]))
}
