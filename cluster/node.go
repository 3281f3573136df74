package cluster

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/reclaim"
)

const (
	// pulse is how often a follower looks at its timeouts, and how soon most things are tried again.
	pulse = 50 * time.Millisecond
	// beat is how often the leader sends a reading, and does its other routine work.
	beat = 2 * pulse
)

// Node is one member of a cluster.
type Node struct {
	config     Config
	dir        *storage.Dir
	identity   atomic.Pointer[identity.Identity]
	witness    *witness
	mesh       *peer.Mesh
	reclaimer  *reclaim.Reclaimer
	replica    *replica
	proposer   *proposer
	reader     *reader
	clock      clock
	contact    contact
	mastership mastership

	// foundersMemory has the other founders' limits, by nonce, if this run founded the
	// cluster. It does not change once Raft has started.
	foundersMemory map[string]limits.Memory

	// core is nil until the cluster is founded and the snapshot is loaded.
	core       atomic.Pointer[core]
	directory  directory
	leadership atomic.Pointer[leadership]

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// core is Raft, with what exists only as long as it runs.
type core struct {
	*raft.Raft
	stores    *storage.Stores
	transport *transport
	compactor *compactor
	// tuning guards changes to Raft's reloadable settings.
	tuning sync.Mutex
}

// Open starts a node. It returns at once: founding the cluster, loading the data
// and finding a leader go on in the background, and requests wait for them.
func Open(config Config) (*Node, error) {
	dir, err := storage.Open(config.Disk, config.Dir, config.ID, config.LogStore)
	if err != nil {
		return nil, err
	}
	if config.Meter == nil {
		config.Meter = noMeter{}
	}
	n := &Node{config: config, dir: dir, reclaimer: reclaim.New()}
	if err = n.loadIdentity(); err == nil {
		n.witness, err = openWitness(n)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	n.directory.init()
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.replica, n.proposer, n.reader = newReplica(n), newProposer(n), &reader{node: n}
	n.mesh = peer.NewMesh(peer.Config{
		Self:      func() identity.Identity { return *n.identity.Load() },
		Address:   config.PeerAddress,
		MaxLevel:  config.Release.Level,
		Memory:    config.Memory,
		Passwords: n.peerPasswords(),
		Witness:   n.witness,
		Locate:    n.locate,
		Dial:      config.Dial,
		Handler:   inbound{n},
		Logger:    config.Logger,
	})
	if config.PeerListener != nil {
		n.mesh.Serve(config.PeerListener)
	}
	n.running.Go(func() { n.reclaimer.Run(n.ctx) })
	n.running.Go(n.proposer.run)
	n.running.Go(n.watch)
	n.running.Go(func() {
		if err := n.run(); err != nil {
			config.Fatal(err)
		}
	})
	return n, nil
}

// Close stops the node. Requests that are still waiting fail.
func (n *Node) Close() {
	n.cancel()
	n.mesh.Close()
	n.running.Wait()
	n.proposer.close()
	n.reader.close()
	n.dir.Close()
}

// run is the life of Raft on this node.
func (n *Node) run() error {
	if err := n.found(); err != nil || n.ctx.Err() != nil {
		return err
	}
	stores, err := n.dir.Stores(n.raftLogger(), n.config.Fatal)
	if err != nil {
		return err
	}
	c := &core{stores: stores}
	c.transport, c.compactor = newTransport(n), newCompactor(n, c)
	n.replica.core = c
	if c.Raft, err = raft.NewRaft(n.raftConfig(), n.replica, nodeLog{stores.Log, n}, stores.Stable, stores.Snapshots, c.transport); err != nil {
		return fmt.Errorf("starting Raft: %w", err)
	}
	n.core.Store(c)
	members := n.relink()
	if len(members) > 1 && n.config.PeerListener == nil {
		return fmt.Errorf("this node is one of %d, but has no peer address: give --peers or --peer-listen", len(members))
	}
	n.config.Logger.Info("started", "cluster", n.identity.Load().Cluster, "members", len(members))

	var helpers sync.WaitGroup
	helpers.Go(c.compactor.run)
	helpers.Go(func() { n.witness.run(c) })
	n.followLeadership(c)
	err = c.Shutdown().Error()
	helpers.Wait()
	if err != nil {
		return err
	}
	return stores.Close()
}

// await waits for one of Raft's futures, which may never end once Raft stops.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// started is where the beats are counted from.
var started = time.Now()

// untilBeat returns the time to a moment that all its callers share. To wake a
// process costs more than any of them does once awake.
func untilBeat() time.Duration { return beat - time.Since(started)%beat }

func nextBeat(ctx context.Context) bool { return sleep(ctx, untilBeat()) }

// signal wakes one goroutine. Signals that it has not seen yet count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
