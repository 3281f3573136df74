package peer

import (
	"sync"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

// Guard compares the generations of data directories, in each handshake between members.
type Guard interface {
	// Generations returns this node's record.
	Generations() identity.Generations
	// Meet takes another node's. If it returns an error, the connection is not used.
	Meet(other identity.Identity, theirs identity.Generations) error
}

// Announce shakes hands anew with the linked members, so that they see this node's latest generation.
func (m *Mesh) Announce(links map[string]*Link) {
	var announcing sync.WaitGroup
	for node := range links {
		announcing.Go(func() {
			if c, err := m.dial(node, m.Locate(node), forCalls); err == nil {
				c.close()
			}
		})
	}
	announcing.Wait()
}
