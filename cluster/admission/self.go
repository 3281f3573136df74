// Package admission decides whether a node's data directory may take part in a cluster.
// It founds or joins one, keeps the identity and the level on record, and keeps old
// copies of directories out.
package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Config is what this package needs of a node. See cluster.Config.
type Config struct {
	Dir *storage.Dir
	// Path is the directory's, for messages.
	Path    string
	Peers   map[string]string
	Join    string
	Release fsm.Release
	Logger  hclog.Logger
	Fatal   func(error)
}

// Self is a node's identity, which changes when it enters a cluster and when the level rises.
type Self struct {
	config   Config
	identity atomic.Pointer[identity.Identity]
	// foundersMemory has the other founders' limits, by nonce, if this run founded the
	// cluster. It does not change once Enter has returned.
	foundersMemory map[string]limits.Memory
}

// Load returns the identity that a directory has on record, if this release can follow its level.
func Load(config Config) (*Self, error) {
	id := config.Dir.Identity
	if id.IsBlank() && config.Join == "" {
		id.Founders = slices.Sorted(maps.Keys(config.Peers))
		if !slices.Contains(id.Founders, id.Node) {
			return nil, fmt.Errorf("--peers must name this node, %q, too: it has %s", id.Node, strings.Join(id.Founders, ", "))
		}
	}
	s := &Self{config: config}
	s.identity.Store(&id)
	return s, s.checkLevel(id.Level())
}

// Identity returns the present identity.
func (s *Self) Identity() identity.Identity { return *s.identity.Load() }

// FounderMemory returns the memory limit that a directory's node had as a founder, or 0.
func (s *Self) FounderMemory(nonce string) limits.Memory { return s.foundersMemory[nonce] }

// checkLevel refuses a level at which this node would give other results than the rest.
func (s *Self) checkLevel(reached level.Level) error {
	switch release := s.config.Release; {
	case reached > level.Latest:
		return fmt.Errorf("the cluster is at level %d, and release %s follows levels up to %d: run a newer latchkey-node",
			reached, release.Version, level.Latest)
	case reached > release.Level:
		return fmt.Errorf("the cluster is at level %d, and --max-level is %d: a level never goes down, so start the node without that setting",
			reached, release.Level)
	}
	return nil
}

// RecordLevel is called with the replica's level. Once that is in the data directory,
// a release that cannot follow it stops before it takes any part in the cluster.
func (s *Self) RecordLevel(reached level.Level) {
	if reached <= s.Identity().Level() {
		return
	}
	id := s.Identity().At(reached)
	err := s.checkLevel(reached)
	if err == nil {
		err = s.config.Dir.SaveIdentity(id)
	}
	if err != nil {
		s.config.Fatal(err)
	}
	s.identity.Store(&id)
	s.config.Logger.Info("the cluster's level has risen", "to", reached)
}
