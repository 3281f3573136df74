package datastructs

import (
	"iter"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// packedTextBytes is the longest key or value that packedPairs takes.
const packedTextBytes = 64

// packedPairs holds up to SmallLen short pairs in one immutable string, at two
// bytes of overhead each. A change makes a new string, so it is shared freely.
//
//	count, then for each pair: key length, value length, key, value
//
// The numbers are one byte each. No pairs at all is the empty string.
type packedPairs string

// packedBytes returns the length of some pairs whose keys and values add up to textBytes.
func packedBytes(count int, textBytes int64) int64 { return int64(min(count, 1)+2*count) + textBytes }

// packPairs packs some pairs that fit, and that take so many bytes.
func packPairs(count int, bytes int64, pair func(i int) (key, value string)) packedPairs {
	if count == 0 {
		return ""
	}
	var packed strings.Builder
	packed.Grow(int(bytes))
	packed.WriteByte(byte(count))
	for i := range count {
		key, value := pair(i)
		packed.Write([]byte{byte(len(key)), byte(len(value))})
		packed.WriteString(key)
		packed.WriteString(value)
	}
	return packedPairs(packed.String())
}

func (p packedPairs) len() int {
	if p == "" {
		return 0
	}
	return int(p[0])
}

// pairAt reads the pair that starts at an offset, and returns where it ends.
func (p packedPairs) pairAt(start int) (key, value string, end int) {
	keyEnd := start + 2 + int(p[start])
	end = keyEnd + int(p[start+1])
	return string(p[start+2 : keyEnd]), string(p[keyEnd:end]), end
}

// find returns the span of a key's pair, or else the empty span at the end.
func (p packedPairs) find(key string) (value string, start, end int) {
	for start = 1; start < len(p); start = end {
		var candidate string
		if candidate, value, end = p.pairAt(start); candidate == key {
			return value, start, end
		}
	}
	return "", len(p), len(p)
}

func (p packedPairs) get(key string) (string, bool) {
	value, start, end := p.find(key)
	return value, start < end
}

func (p packedPairs) at(rank int) (key, value string) {
	for next := 1; rank >= 0; rank-- {
		key, value, next = p.pairAt(next)
	}
	return key, value
}

func (p packedPairs) all() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for next := 1; next < len(p); {
			var key, value string
			if key, value, next = p.pairAt(next); !yield(key, value) {
				return
			}
		}
	}
}

// with returns p with key set to value, unless that is too much for this form.
func (p packedPairs) with(key, value string) (_ packedPairs, fits bool) {
	if p == "" {
		p = "\x00"
	}
	_, start, end := p.find(key)
	count := p.len()
	if start == end {
		count++
	}
	if count > SmallLen || max(len(key), len(value)) > packedTextBytes {
		return "", false
	}
	lengths := [2]byte{byte(len(key)), byte(len(value))}
	return packedPairs(string([]byte{byte(count)}) + string(p[1:start]) + string(lengths[:]) + key + value + string(p[end:])), true
}

func (p packedPairs) without(key string) (_ packedPairs, found bool) {
	_, start, end := p.find(key)
	switch {
	case start == end:
		return p, false
	case p.len() == 1:
		return "", true
	}
	return packedPairs([]byte{p[0] - 1}) + p[1:start] + p[end:], true
}

// withoutRanks returns p less the pairs whose ranks are at least from and less than to.
// They must not be all of them.
func (p packedPairs) withoutRanks(from, to int) packedPairs {
	start := p.skip(1, from)
	return packedPairs([]byte{p[0] - byte(to-from)}) + p[1:start] + p[p.skip(start, to-from):]
}

// skip returns the offset that is some pairs after another.
func (p packedPairs) skip(offset, pairs int) int {
	for range pairs {
		_, _, offset = p.pairAt(offset)
	}
	return offset
}

func decodePackedPairs(d *wire.Decoder) packedPairs {
	p := packedPairs(strings.Clone(d.Text()))
	count, next := 0, min(1, len(p))
	for ; next+2 <= len(p); count++ {
		next += 2 + int(p[next]) + int(p[next+1])
	}
	if next != len(p) || count != p.len() || count > SmallLen {
		d.Failf("packed pairs do not add up to their length")
		return ""
	}
	return p
}
