package datastructs

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// packedScores is the compact form of a SortedSet: pairs of a member and its
// score, in order. A score is its big-endian bytes less the zeros at their end,
// which leaves two or three for a round number. It has no negative zero.
type packedScores struct{ pairs packedPairs }

func packScore(score float64) string {
	if score == 0 {
		return ""
	}
	raw := math.Float64bits(score)
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), raw)[:8-bits.TrailingZeros64(raw)/8])
}

func unpackScored(member, score string) Scored {
	var raw [8]byte
	copy(raw[:], score)
	return Scored{member, math.Float64frombits(binary.BigEndian.Uint64(raw[:]))}
}

func (p packedScores) score(member string) (float64, bool) {
	score, found := p.pairs.get(member)
	return unpackScored(member, score).Score, found
}

// search returns the rank and the offset of the first item that is reached.
func (p packedScores) search(reached func(Scored) bool) (rank, offset int) {
	for offset = 1; offset < len(p.pairs); rank++ {
		member, score, end := p.pairs.pairAt(offset)
		if reached(unpackScored(member, score)) {
			break
		}
		offset = end
	}
	return rank, offset
}

func (p packedScores) walk(from, to int, reverse bool, yield func(Scored) bool) {
	var offsets [SmallLen + 1]uint16
	offsets[0] = 1
	for rank := range to {
		_, _, end := p.pairs.pairAt(int(offsets[rank]))
		offsets[rank+1] = uint16(end)
	}
	for i := range to - from {
		rank := from + i
		if reverse {
			rank = to - 1 - i
		}
		if member, score, _ := p.pairs.pairAt(int(offsets[rank])); !yield(unpackScored(member, score)) {
			return
		}
	}
}

// with returns p with item in its place, unless that is too much for this form.
func (p packedScores) with(item Scored) (_ packedScores, fits bool) {
	p.pairs, _ = p.pairs.without(item.Member)
	count := p.pairs.len() + 1
	if count > SmallLen || len(item.Member) > packedTextBytes {
		return p, false
	}
	if count == 1 {
		p.pairs = "\x00"
	}
	score := packScore(item.Score)
	_, offset := p.search(func(other Scored) bool { return other.Compare(item) > 0 })
	before, after := string(p.pairs[1:offset]), string(p.pairs[offset:])
	lengths := [2]byte{byte(len(item.Member)), byte(len(score))}
	return packedScores{packedPairs(string([]byte{byte(count)}) + before + string(lengths[:]) + item.Member + score + after)}, true
}
