package leader

import (
	"errors"
	"hash/maphash"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// largeProposalBytes is the size above which a proposal is appended only once in a term.
const largeProposalBytes = 256 * limits.KiB

var (
	errBacklog = errors.New("too many entries are waiting to be committed")
	repeatSeed = maphash.MakeSeed()
)

// appender stamps proposals with the time, a seed and the term, and appends them.
type appender struct {
	log    Log
	level  func() level.Level
	now    func() logical.Time
	random func() uint64

	// mu keeps the stamps in the order of their entries.
	mu sched.Gate
	// large has the hashes of the latest large proposals. Each member has one batch in flight.
	large []uint64
}

// append does not wait, and returns nil if it drops the proposal. Whatever becomes of
// it, its proposer sends it again until it is applied.
func (a *appender) append(proposal fsm.Proposal) (committed func() (fsm.Index, error)) {
	if proposal.Level() > a.level() { // some member may be unable to read it
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.log.HasRoom() || !a.noteIfNew(proposal) {
		return nil
	}
	return a.log.Append(proposal.Stamped(fsm.Stamp{Term: a.log.Term(), Time: a.now(), Seed: a.random()}))
}

// replicate appends an entry of the leader's own, and waits until it is committed.
func (a *appender) replicate(body fsm.Body) (fsm.Index, error) {
	if committed := a.append(fsm.Propose(body)); committed != nil {
		return committed()
	}
	return 0, errBacklog
}

// commit is replicate, but waits until the entry is applied too.
func (a *appender) commit(body fsm.Body) (fsm.Index, error) {
	index, err := a.replicate(body)
	if err == nil {
		err = a.log.AwaitApplied(index)
	}
	return index, err
}

// noteIfNew reports false for a large proposal that has been appended in this term, and
// will be committed unless the term ends. A node sends its batch again when it is slow to be
// applied. A second copy has no effect, but to store it would make every node slower still.
func (a *appender) noteIfNew(proposal fsm.Proposal) bool {
	if len(proposal) <= largeProposalBytes {
		return true
	}
	hash := maphash.Bytes(repeatSeed, proposal)
	if slices.Contains(a.large, hash) {
		return false
	}
	a.large = append(a.large[max(len(a.large)-4*limits.Members, 0):], hash)
	return true
}
