package hll

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// rankBits is how many bits of a hash are left when its register is chosen.
const rankBits = 64 - indexBits

// Registers is the content of a sketch, whatever its form. Each holds the highest rank that it has seen.
type Registers [groupCount]group

func (r *Registers) at(index int) uint8 {
	return r[index/groupRegisters].register(index % groupRegisters)
}

// raise makes a register at least rank.
func (r *Registers) raise(index uint, rank uint8) {
	g := &r[index/groupRegisters]
	*g = g.raisedTo(group(rank) << (index % groupRegisters * registerBits))
}

// place returns an element's register, and its rank: r with a chance of 2^-r.
func place(element string) (index int, rank uint8) {
	hash := murmur64A(element)
	return int(hash % RegisterCount), uint8(bits.TrailingZeros64(hash>>indexBits|1<<rankBits)) + 1
}

// murmur64A is Austin Appleby's MurmurHash64A, with the seed that the format fixes.
func murmur64A(s string) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(s))*multiplier
	for ; len(s) >= 8; s = s[8:] {
		word := binary.LittleEndian.Uint64([]byte(s[:8])) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if s != "" {
		var tail [8]byte
		copy(tail[:], s)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}

// Merge raises the registers to those of a sketch.
func (r *Registers) Merge(s Sketch) (ok bool) {
	if !s.IsDense() {
		return r.mergeSparse(s)
	}
	r.mergeDense(s)
	return true
}

// Count estimates the number of distinct elements by Otmar Ertl's improved raw
// estimator. Conversions to float64 keep products from being fused.
func (r *Registers) Count() int64 {
	const m, alpha = RegisterCount, 1 / (2 * math.Ln2)
	histogram := r.histogram()
	topped := float64(histogram[rankBits+1])
	sum := float64(m * tau(float64((m-topped)/m)))
	for rank := rankBits; rank >= 1; rank-- {
		sum = float64((sum + float64(histogram[rank])) / 2)
	}
	sum += float64(m * sigma(float64(histogram[0])/m))
	estimate := math.Round(alpha * m * m / sum)
	if estimate >= math.MaxInt64 { // only forged registers get here
		return math.MaxInt64
	}
	return int64(estimate)
}

// histogram counts the registers of each rank. Neighbours often have the same rank, so each
// of a group has a tally of its own, and need not wait for the one before to be counted.
func (r *Registers) histogram() (counts [registerMask + 1]int) {
	var tallies [groupRegisters][registerMask + 1]uint32
	for _, g := range r {
		tallies[0][g.register(0)]++
		tallies[1][g.register(1)]++
		tallies[2][g.register(2)]++
		tallies[3][g.register(3)]++
		tallies[4][g.register(4)]++
		tallies[5][g.register(5)]++
		tallies[6][g.register(6)]++
		tallies[7][g.register(7)]++
	}
	for i := range tallies {
		for rank := range counts {
			counts[rank] += int(tallies[i][rank])
		}
	}
	return counts
}

// sigma corrects for the share x of registers that are still zero.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	for sum, weight := x, 1.0; ; weight *= 2 {
		x = float64(x * x)
		next := sum + float64(x*weight)
		if next == sum {
			return sum
		}
		sum = next
	}
}

// tau corrects for the share 1-x of registers that have the highest rank.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	for sum, weight := 1-x, 0.5; ; weight /= 2 {
		x = math.Sqrt(x)
		next := sum - float64(float64((1-x)*(1-x))*weight)
		if next == sum {
			return sum / 3
		}
		sum = next
	}
}
