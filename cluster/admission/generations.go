package admission

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// generationLife is how long a generation lasts while the log grows. So a copy that was
// made of a running node is found out once it is this much behind.
const generationLife = 10 * time.Second

// Guard keeps old copies of data directories out of the cluster, this node's included.
// See identity.Generations. It works in the handshake, so before any vote or append, and
// not through the log, which a node that has just restarted has not applied.
type Guard struct {
	config  Config
	self    func() identity.Identity
	members func() members.Configuration
	// saving is held while the record changes. The new one is used only once it is on disk.
	saving sched.Gate
	record atomic.Pointer[identity.Generations]
}

// NewGuard begins the generation of this run, before the node meets any other.
func NewGuard(s *Self, latest func() members.Configuration) (*Guard, error) {
	record, err := s.config.Dir.Generations()
	if err != nil {
		return nil, err
	}
	g, id := &Guard{config: s.config, self: s.Identity, members: latest}, s.Identity()
	g.record.Store(&record)
	if !id.IsBlank() && record.OutdatedIn == id.Cluster {
		return nil, g.outdated("an earlier start has found")
	}
	g.config.Dir.RemovePartialSnapshots() // one may have filled the disk
	return g, g.begin(id)
}

// Generations returns this node's record.
func (g *Guard) Generations() identity.Generations { return *g.record.Load() }

func (g *Guard) begin(id identity.Identity) error {
	if !id.Level().Has(level.Generations) {
		return nil
	}
	g.saving.Lock()
	defer g.saving.Unlock()
	next := g.Generations().Next()
	if err := g.config.Dir.SaveGenerations(next); err != nil {
		return fmt.Errorf("cannot write to %s: %w", g.config.Path, err)
	}
	g.record.Store(&next)
	return nil
}

// Meet stops this node if it is an old copy, and refuses the other if that seems to be one.
// Only a node itself can be sure: what it has shown may have been overtaken on the way.
func (g *Guard) Meet(other identity.Identity, theirs identity.Generations) error {
	self := g.self()
	if err := self.Admit(other); err != nil {
		return err
	}
	ours := g.Generations()
	if !ours.Knows(theirs.Seen[self.Nonce]) {
		return g.stopForGood(other.Node)
	}
	if ours.Seen[other.Nonce] == theirs.Latest() {
		return nil
	}
	g.saving.Lock()
	defer g.saving.Unlock()
	ours = g.Generations()
	if !theirs.Knows(ours.Seen[other.Nonce]) {
		return fmt.Errorf("node %q seems to run on an old copy of its data directory", other.Node)
	}
	ours = ours.Seeing(other.Nonce, theirs.Latest())
	g.forgetRemoved(ours.Seen, other.Nonce)
	if err := g.config.Dir.SaveGenerations(ours); err != nil { // a full disk must not cut the node off
		g.config.Logger.Warn("cannot record a peer's generation", "peer", other.Node, "reason", err)
	}
	g.record.Store(&ours)
	return nil
}

// forgetRemoved waits until there are many, as the configuration may be stale or not loaded.
func (g *Guard) forgetRemoved(seen map[string]identity.Generation, newest string) {
	latest := g.members()
	if len(seen) <= 4*limits.Members || len(latest) == 0 {
		return
	}
	keep := map[string]bool{newest: true}
	for _, m := range latest {
		keep[m.Nonce] = true
	}
	maps.DeleteFunc(seen, func(nonce string, _ identity.Generation) bool { return !keep[nonce] })
}

// stopForGood marks the directory, or a restart would get in while the peer is down.
func (g *Guard) stopForGood(peer string) error {
	g.saving.Lock()
	defer g.saving.Unlock()
	record := g.Generations()
	record.OutdatedIn = g.self().Cluster
	_ = g.config.Dir.SaveGenerations(record) // if this fails, the next start is told again
	err := g.outdated(fmt.Sprintf("node %q has seen a later state of this node, which shows", peer))
	g.config.Fatal(err)
	return err
}

func (g *Guard) outdated(evidence string) error {
	return fmt.Errorf("%s that %s is an old copy of the data directory. It lacks votes and writes that the others count on, "+
		"so it may not rejoin. Correct --dir if the latest directory still exists, and otherwise %s",
		evidence, g.config.Path, identity.HowToRejoin)
}

// Run begins the generations after a run's first, and the first when the level rises.
// announce shows a new one to the other members.
func (g *Guard) Run(ctx context.Context, lastIndex func() fsm.Index, announce func()) {
	began, index := time.Now(), lastIndex()
	for sched.Sleep(ctx, time.Second) {
		isDue := len(g.Generations().Own) == 0 || (time.Since(began) >= generationLife && lastIndex() != index)
		if !isDue || len(g.members()) < 2 || !g.self().Level().Has(level.Generations) {
			continue
		}
		began, index = time.Now(), lastIndex()
		if err := g.begin(g.self()); err != nil {
			g.config.Logger.Warn("cannot begin a generation of the data directory", "reason", err)
		} else {
			announce()
		}
	}
}
