package storage

import (
	"encoding/binary"
	"slices"
)

// Where hashicorp/raft keeps its vote in a stable store.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// nobody is a candidate that no node can be. A node that has voted for nobody
// refuses all the candidates of that term, which is always safe.
const nobody = "(nobody)"

// Raft stores a vote by two calls: the term, and then the candidate. A crash between
// them would pair the new term with the old candidate, and Raft grants what looks like
// a repeated request with no check of the candidate's log. So the first call stores
// nothing, and the second stores both, under the term's key:
//
//	LastVoteTerm   the term as a varint, and then the candidate
//	LastVoteCand   nobody
//
// A release that knows only level 1 reads the varint and ignores the rest, so it finds
// that it has voted in that term, for nobody. That release's own votes leave a term with
// nothing after it, and a candidate that may be another term's. They too are read as for nobody.

// storeVote stores the candidate, with the term that Raft has just given.
func (s *Stable) storeVote(candidate []byte) {
	if stored, _ := s.load(voteCandidateKey); string(stored) != nobody {
		s.save(voteCandidateKey, []byte(nobody))
	}
	s.save(voteTermKey, slices.Concat(s.pendingVoteTerm, candidate))
}

// loadCandidate returns the candidate of the last vote.
func (s *Stable) loadCandidate() (candidate []byte, missing error) {
	vote, missing := s.load(voteTermKey)
	if missing != nil {
		return nil, missing
	}
	if _, termBytes := binary.Uvarint(vote); 0 < termBytes && termBytes < len(vote) {
		return vote[termBytes:], nil
	}
	return []byte(nobody), nil
}
