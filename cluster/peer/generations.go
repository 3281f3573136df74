package peer

import "github.com/latchkey-kv/latchkey/cluster/identity"

// Witness compares the generations of data directories, in each handshake between members.
type Witness interface {
	// Generations returns this node's record.
	Generations() identity.Generations
	// Meet takes another node's. If it returns an error, the connection is not used.
	Meet(other identity.Identity, theirs identity.Generations) error
}

// Announce shakes hands with a member anew, so that it sees this node's latest generation.
func (m *Mesh) Announce(node string) {
	if c, err := m.dial(node, m.Locate(node), forCalls); err == nil {
		c.close()
	}
}
