package cluster

import (
	"hash/maphash"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// repeats recognises a large proposal that this leadership has appended already, and
// will commit unless it ends. A node sends its batch again when it is slow to be applied.
// A second copy has no effect, but to store it would make every node slower still.
type repeats struct {
	// hashes has those of the latest. Each member has one batch in flight.
	hashes []uint64
}

var repeatSeed = maphash.MakeSeed()

// admit reports whether a proposal is to be appended, and takes it to be if so.
func (r *repeats) admit(proposal fsm.Proposal) bool {
	if len(proposal) <= smallAppendBytes {
		return true
	}
	hash := maphash.Bytes(repeatSeed, proposal)
	if slices.Contains(r.hashes, hash) {
		return false
	}
	r.hashes = append(r.hashes[max(len(r.hashes)-4*limits.Members, 0):], hash)
	return true
}
