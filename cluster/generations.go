package cluster

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// generationLife is how long a generation lasts while the log grows. So a copy that was
// made of a running node is found out once it is this much behind.
const generationLife = 10 * time.Second

// witness keeps old copies of data directories out of the cluster, this node's included.
// See identity.Generations. It works in the handshake, so before any vote or append, and
// not through the log, which a node that has just restarted has not applied.
type witness struct {
	node *Node
	// saving is held while the record changes. The new one is used only once it is on disk.
	saving sync.Mutex
	record atomic.Pointer[identity.Generations]
}

// openWitness begins the generation of this run, before the node meets any other.
func openWitness(n *Node) (*witness, error) {
	record, err := n.dir.Generations()
	if err != nil {
		return nil, err
	}
	w, id := &witness{node: n}, *n.identity.Load()
	w.record.Store(&record)
	if !id.IsBlank() && record.OutdatedIn == id.Cluster {
		return nil, w.outdated("an earlier start has found")
	}
	n.dir.RemovePartialSnapshots() // one may have filled the disk
	return w, w.beginGeneration(id)
}

func (w *witness) Generations() identity.Generations { return *w.record.Load() }

func (w *witness) beginGeneration(id identity.Identity) error {
	if !id.Level().Has(level.Generations) {
		return nil
	}
	w.saving.Lock()
	defer w.saving.Unlock()
	next := w.Generations().Next()
	if err := w.node.dir.SaveGenerations(next); err != nil {
		return fmt.Errorf("cannot write to %s: %w", w.node.config.Dir, err)
	}
	w.record.Store(&next)
	return nil
}

// Meet stops this node if it is an old copy, and refuses the other if that seems to be one.
// Only a node itself can be sure: what it has shown may have been overtaken on the way.
func (w *witness) Meet(other identity.Identity, theirs identity.Generations) error {
	self := w.node.identity.Load()
	if err := self.Admit(other); err != nil {
		return err
	}
	ours := w.Generations()
	if !ours.Knows(theirs.Seen[self.Nonce]) {
		return w.stopForGood(other.Node)
	}
	if ours.Seen[other.Nonce] == theirs.Latest() {
		return nil
	}
	w.saving.Lock()
	defer w.saving.Unlock()
	if ours = w.Generations(); !theirs.Knows(ours.Seen[other.Nonce]) {
		return fmt.Errorf("node %q seems to run on an old copy of its data directory", other.Node)
	}
	ours = ours.Seeing(other.Nonce, theirs.Latest())
	w.forgetRemoved(ours.Seen, other.Nonce)
	if err := w.node.dir.SaveGenerations(ours); err != nil { // a full disk must not cut the node off
		w.node.config.Logger.Warn("cannot record a peer's generation", "peer", other.Node, "reason", err)
	}
	w.record.Store(&ours)
	return nil
}

// forgetRemoved waits until there are many, as the roster may be stale or not loaded.
func (w *witness) forgetRemoved(seen map[string]identity.Generation, newest string) {
	members := w.node.roster()
	if len(seen) <= 4*limits.Members || len(members) == 0 {
		return
	}
	keep := map[string]bool{newest: true}
	for _, s := range members {
		keep[s.nonce] = true
	}
	maps.DeleteFunc(seen, func(nonce string, _ identity.Generation) bool { return !keep[nonce] })
}

// stopForGood marks the directory, or a restart would get in while the peer is down.
func (w *witness) stopForGood(peer string) error {
	w.saving.Lock()
	defer w.saving.Unlock()
	record := w.Generations()
	record.OutdatedIn = w.node.identity.Load().Cluster
	_ = w.node.dir.SaveGenerations(record) // if this fails, the next start is told again
	err := w.outdated(fmt.Sprintf("node %q has seen a later state of this node, which shows", peer))
	w.node.config.Fatal(err)
	return err
}

func (w *witness) outdated(evidence string) error {
	return fmt.Errorf("%s that %s is an old copy of the data directory. It lacks votes and writes that the others count on, "+
		"so it may not rejoin. Correct --dir if the latest directory still exists, and otherwise %s",
		evidence, w.node.config.Dir, identity.HowToRejoin)
}

// run begins the generations after a run's first, and the first when the level rises.
func (w *witness) run(c *core) {
	n := w.node
	began, lastIndex := time.Now(), c.LastIndex()
	for sleep(n.ctx, time.Second) {
		isDue := len(w.Generations().Own) == 0 || (time.Since(began) >= generationLife && c.LastIndex() != lastIndex)
		links := *n.directory.links.Load()
		if !isDue || len(links) == 0 || !n.Level().Has(level.Generations) {
			continue
		}
		began, lastIndex = time.Now(), c.LastIndex()
		if err := w.beginGeneration(*n.identity.Load()); err != nil {
			n.config.Logger.Warn("cannot begin a generation of the data directory", "reason", err)
			continue
		}
		var announcing sync.WaitGroup
		for id := range links {
			announcing.Go(func() { n.mesh.Announce(id) })
		}
		announcing.Wait()
	}
}
