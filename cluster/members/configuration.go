// Package members has a cluster's configuration, and what one node knows of the other
// members: where they are, its links to them, and which have been removed.
package members

import (
	"slices"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// NoAddress stands for the address of a node that nobody dials.
const NoAddress = "none"

// Member is a node as the log has it. Nonce says which data directory its ID stands
// for. It is empty while the ID is reserved for a node to come.
type Member struct {
	ID, Nonce, Address string
	Voter              bool
}

// Configuration is the members at some point of the log.
type Configuration []Member

// Find returns the member with an id.
func (c Configuration) Find(id string) (Member, bool) {
	if i := slices.IndexFunc(c, func(m Member) bool { return m.ID == id }); i >= 0 {
		return c[i], true
	}
	return Member{}, false
}

// Has reports whether a node is a member, on the directory that it joined with.
func (c Configuration) Has(node identity.Identity) bool {
	m, found := c.Find(node.Node)
	return found && m.Nonce == node.Nonce
}

// Quorum returns how many voters make a majority.
func (c Configuration) Quorum() int {
	voters := 0
	for _, m := range c {
		if m.Voter {
			voters++
		}
	}
	return voters/2 + 1
}

// CheckNewcomer returns a peer.Refusal if a node cannot be added.
func (c Configuration) CheckNewcomer(wanted Member) error {
	switch m, found := c.Find(wanted.ID); {
	case found && m.Nonce != "":
		return peer.Refusalf("there is already a node %q, with another data directory. "+
			"If that node is running, correct --id. If its data is lost, remove it first: latchkey member remove %s", m.ID, m.ID)
	case !found && len(c) >= limits.Members:
		return peer.Refusalf("the limit is %d members", limits.Members)
	}
	for _, other := range c {
		if other.ID != wanted.ID && other.Address == wanted.Address {
			return peer.Refusalf("node %q has the address %s", other.ID, other.Address)
		}
	}
	return nil
}
