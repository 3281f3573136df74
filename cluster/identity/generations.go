package identity

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// A copy of a data directory has the original's nonce, and lacks the votes and writes
// that came after it. To tell the two apart, a directory passes through generations: it
// begins one at each start, and more as it is written to. It stores a generation before
// it shows it, and its peers store the latest that they are shown before they count on
// it. So a directory knows every generation that any peer has seen, unless it is a copy
// that was made earlier.

// keptGenerations is how many of its own a directory remembers.
const keptGenerations = 64

// Generation is a stretch of a directory's life.
type Generation struct {
	// Number counts from 1. A copy would count to the same numbers, so Tag is random.
	Number uint64 `json:"number"`
	Tag    uint64 `json:"tag"`
}

// Generations is what a directory has on record. Its methods leave it unchanged.
type Generations struct {
	// Own has the directory's last generations, in order.
	Own []Generation `json:"own,omitempty"`
	// Seen has the latest generation of each other directory, by nonce.
	Seen map[string]Generation `json:"seen,omitempty"`
	// OutdatedIn names the cluster in which the directory has been found to be an old copy.
	OutdatedIn string `json:"outdated_in,omitempty"`
}

// Latest returns the directory's own generation, which is zero before the first.
func (g Generations) Latest() Generation {
	if len(g.Own) == 0 {
		return Generation{}
	}
	return g.Own[len(g.Own)-1]
}

// Next returns the record with a new generation begun.
func (g Generations) Next() Generations {
	kept := g.Own[max(len(g.Own)+1-keptGenerations, 0):]
	g.Own = append(slices.Clone(kept), Generation{Number: g.Latest().Number + 1, Tag: rand.Uint64()})
	return g
}

// Knows reports whether the directory has passed through a generation that a peer has
// seen. One that is older than all it remembers is taken on trust.
func (g Generations) Knows(seen Generation) bool {
	isForgotten := len(g.Own) > 0 && seen.Number < g.Own[0].Number
	return seen == Generation{} || isForgotten || slices.Contains(g.Own, seen)
}

// Seeing returns the record with another directory's latest generation.
func (g Generations) Seeing(nonce string, latest Generation) Generations {
	seen := map[string]Generation{}
	maps.Copy(seen, g.Seen)
	seen[nonce] = latest
	g.Seen = seen
	return g
}
