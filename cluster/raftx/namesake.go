package raftx

import (
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/members"
)

// A blank node may join under the name of a member that was removed. As it catches up, it
// passes through configurations in which that name, with another nonce, is a voter. Raft goes
// by the name alone, and would have it stand with the old member's vote but without that
// member's log. With the vote of one node that has been away since then, it could win and
// erase committed entries. So such a namesake asks for no pre-votes, and cannot vote for itself.
// The second is needed where the old member was the only voter, and there is nobody to ask.

var errNamesake = errors.New("the voter of this name in the latest configuration is an earlier node")

func (r *Raft) isNamesake() bool {
	<-r.started
	return slices.ContainsFunc(r.Configuration(), func(m members.Member) bool { return m.ID == r.config.ID && m.Nonce != r.nonce })
}

// stable is the stable store as Raft sees it.
type stable struct {
	raft.StableStore
	raft *Raft
}

// Set is called only for a vote's candidate, which is a bare name if it is this node. When
// Raft cannot store its own vote, it counts none in that election.
func (s stable) Set(key, candidate []byte) error {
	if string(candidate) == s.raft.config.ID && s.raft.isNamesake() {
		return errNamesake
	}
	return s.StableStore.Set(key, candidate)
}
