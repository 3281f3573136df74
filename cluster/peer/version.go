package peer

import (
	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Version is a version of the peer protocol. A connection uses the latest that both
// its ends speak. A node closes a connection on which it gets what it does not know,
// so what a version adds is sent only to a Remote that has it.
type Version int

// The versions that this release speaks.
const (
	// OldestVersion has a handshake that gives no latest version and no level.
	OldestVersion Version = 1
	LatestVersion Version = 2
)

// abilities is what each end says of itself in the handshake.
type abilities struct {
	// Oldest has the name under which version 1 expects to find itself.
	Oldest   Version       `json:"version"`
	Latest   Version       `json:"latest_version,omitempty"`
	MaxLevel level.Level   `json:"max_level,omitempty"`
	Memory   limits.Memory `json:"memory_limit,omitempty"`
}

func (m *Mesh) abilities() abilities {
	return abilities{OldestVersion, LatestVersion, m.MaxLevel, m.Memory}
}

// Remote is the node at the other end of a connection, as it was at the handshake.
type Remote struct {
	identity.Identity
	// Version is the one that the connection uses.
	Version Version
	// MaxLevel is the highest level that the node will follow.
	MaxLevel level.Level
	// Memory is what the node may use, or 0 if its release does not say.
	Memory limits.Memory
}

func (a abilities) remote(id identity.Identity) Remote {
	return Remote{
		Identity: id, Version: min(max(a.Latest, OldestVersion), LatestVersion),
		MaxLevel: max(a.MaxLevel, level.First), Memory: a.Memory,
	}
}
