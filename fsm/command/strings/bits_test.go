package strings

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/datastructs"
)

// randomBits has stretches of clear bits, of set bits and of noise, of up to a few blocks.
func randomBits(random *rand.Rand) string {
	var text []byte
	for range random.IntN(5) {
		kind := random.IntN(3)
		for range random.IntN(1 << random.IntN(14)) {
			text = append(text, [...]byte{0, 0xff, byte(random.Uint32())}[kind])
		}
	}
	return string(text)
}

func TestCountsAndSearchesAgreeWithSingleBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		text := randomBits(random)
		to := random.Int64N(8*int64(len(text)) + 1)
		from := random.Int64N(to + 1)
		count, first := int64(0), [2]int64{to, to}
		for offset := to - 1; offset >= from; offset-- {
			count += bitAt(text, offset)
			first[bitAt(text, offset)] = offset
		}
		if got := countBits(text, from, to); got != count {
			t.Fatalf("counted %d from %d to %d of %x, want %d", got, from, to, text, count)
		}
		if got := [2]int64{findBit(text, 0, from, to), findBit(text, 1, from, to)}; got != first {
			t.Fatalf("found %d from %d to %d of %x, want %d", got, from, to, text, first)
		}
	}
}

func TestBitOperationsAgreeWithSingleBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	operations := maps.Clone(bitOperationsAtLevel1)
	maps.Copy(operations, laterBitOperations)
	for range 500 {
		sources := []string{randomBits(random), randomBits(random), randomBits(random)}
		longest := max(len(sources[0]), len(sources[1]), len(sources[2]))
		padded := func(i int) []byte { return append([]byte(sources[i]), make([]byte, longest-len(sources[i]))...) }
		x, y, z := padded(0), padded(1), padded(2)
		for name, combine := range map[string]func(x, y, z byte) byte{
			"AND":   func(x, y, z byte) byte { return x & y & z },
			"OR":    func(x, y, z byte) byte { return x | y | z },
			"XOR":   func(x, y, z byte) byte { return x ^ y ^ z },
			"NOT":   func(x, _, _ byte) byte { return ^x },
			"DIFF":  func(x, y, z byte) byte { return x &^ (y | z) },
			"DIFF1": func(x, y, z byte) byte { return (y | z) &^ x },
			"ANDOR": func(x, y, z byte) byte { return x & (y | z) },
			"ONE":   func(x, y, z byte) byte { return (x ^ y ^ z) &^ (x & y & z) },
		} {
			got := padded(0)
			if name == "NOT" { // which has one source
				got = got[:len(sources[0])]
			}
			operations[name](got, sources[0], sources[1:])
			for i := range got {
				if got[i] != combine(x[i], y[i], z[i]) {
					t.Fatalf("%s of %x is %x", name, sources, got)
				}
			}
		}
	}
}

func TestFieldsAgreeWithSingleBits(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	got, want := datastructs.NewBuffer(""), datastructs.NewBuffer("")
	for i := range int64(20_000) {
		field, mask := bitField{random.Int64N(1 + i/20), 1 + random.Int64N(64), true}, random.Uint64()
		var value int64
		for bit := range field.width {
			value = value<<1 | bitAt(want.View(), field.offset+bit)
		}
		if read := field.read(got.View()); read != field.wrap(value) {
			t.Fatalf("%+v of %x is %d", field, got.View(), read)
		}
		field.flip(got, mask)
		want.Writable(got.Len(), got.Len())
		for bit := range field.width {
			if mask>>(field.width-1-bit)&1 != 0 {
				flipBit(want, field.offset+bit)
			}
		}
		if got.View() != want.View() {
			t.Fatalf("flipping %x in %+v gives %x, want %x", mask, field, got.View(), want.View())
		}
	}
}

func BenchmarkCountBits(b *testing.B) {
	text := strings.Repeat("some bits", 4<<20)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		countAllBits(text)
	}
}
