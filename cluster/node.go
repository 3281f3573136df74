package cluster

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/cluster/admission"
	"github.com/latchkey-kv/latchkey/cluster/clock"
	"github.com/latchkey-kv/latchkey/cluster/contact"
	"github.com/latchkey-kv/latchkey/cluster/leader"
	"github.com/latchkey-kv/latchkey/cluster/master"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/proposer"
	"github.com/latchkey-kv/latchkey/cluster/raftx"
	"github.com/latchkey-kv/latchkey/cluster/reader"
	"github.com/latchkey-kv/latchkey/cluster/replica"
	"github.com/latchkey-kv/latchkey/cluster/shards"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/cluster/usage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/reclaim"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Node is one member of a cluster.
type Node struct {
	config    Config
	dir       *storage.Dir
	self      *admission.Self
	guard     *admission.Guard
	clock     *clock.Clock
	contact   *contact.Monitor
	members   *members.View
	mesh      *peer.Mesh
	reclaimer *reclaim.Reclaimer
	proposer  *proposer.Proposer
	reader    *reader.Reader
	master    *master.Tracker
	usage     *usage.Table
	shards    *shards.Agent
	replica   *replica.Replica
	lookout   *replica.Lookout

	// raft is nil until the directory is in a cluster and its snapshot is loaded.
	raft atomic.Pointer[raftx.Raft]
	// leadership is nil unless this node leads.
	leadership atomic.Pointer[leader.Leadership]

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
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
	if config.Intercept != nil {
		config.Observer = config.Intercept(config.Observer)
	}
	n := &Node{config: config, dir: dir}
	n.self, err = admission.Load(admission.Config{
		Dir: dir, Path: config.Dir, Peers: config.Peers, Join: config.Join, Release: config.Release, Logger: config.Logger, Fatal: config.Fatal,
	})
	if err == nil {
		n.guard, err = admission.NewGuard(n.self, n.configuration)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.wire(config)
	if config.PeerListener != nil {
		n.mesh.Serve(config.PeerListener)
	}
	n.running.Go(func() { n.reclaimer.Run(n.ctx) })
	n.running.Go(func() { n.proposer.Run(n.ctx) })
	n.running.Go(func() { n.lookout.Run(n.ctx) })
	n.running.Go(func() { n.usage.Share(n.ctx) })
	n.running.Go(func() { n.usage.Prune(n.ctx) })
	n.running.Go(n.watch)
	n.running.Go(func() {
		if err := n.run(); err != nil {
			config.Fatal(err)
		}
	})
	return n, nil
}

// wire makes the parts that last as long as the node.
func (n *Node) wire(c Config) {
	n.clock, n.reclaimer = clock.New(c.Monotonic), reclaim.New()
	n.contact = contact.NewMonitor(c.RequestTimeout, c.ElectionTimeout)
	n.members = members.NewView(members.Config{
		Self: n.self.Identity, Address: c.PeerAddress, Given: c.Peers, Latest: n.configuration,
		Connect: func(id, nonce string) *peer.Link {
			return n.mesh.Link(id, nonce, n.routeChanged, func() { n.noteEnded(id) })
		},
	})
	n.mesh = peer.NewMesh(peer.Config{
		Self: n.self.Identity, Address: c.PeerAddress, MaxLevel: c.Release.Level, Memory: c.Memory, Passwords: n.peerPasswords(),
		Guard: n.guard, Locate: n.members.Locate, Dial: c.Dial, Handler: inbound{n.members, n}, Logger: c.Logger,
	})
	lookAhead := sched.NewSignal()
	n.proposer = proposer.New(proposer.Config{
		Hello: fsm.Hello{Node: c.ID, Address: c.ClientAddress, Release: c.Release},
		Route: n.route, Level: n.Level, Random: c.Random, Renewing: lookAhead, Committed: c.Meter.Committed,
	})
	n.reader = reader.New(reader.Config{Route: n.route, Timeout: c.RequestTimeout, LoggingIn: lookAhead, Confirmed: c.Meter.Confirmed})
	n.master = master.NewTracker(master.Config{
		Self:        fsm.Appointment{Node: c.ID, Address: c.ClientAddress, CutOffMillis: n.contact.CutOffTime.Milliseconds()},
		Incarnation: n.proposer.Incarnation, Members: n.members, Route: n.route, IsCutOff: n.contact.IsCutOff,
		Changed: c.Observer.MasterChanged, Dial: c.Dial, DialClientPort: c.DialClientPort,
	})
	n.usage = usage.New(usage.Config{Random: c.Random, Broadcast: n.broadcastUses, Scan: n.scan})
	n.shards = shards.New(shards.Config{
		Do: n.do, CatchUp: n.confirmMajority, Call: n.mesh.CallShard, Members: n.shardMembers, Random: c.Random, Logger: c.Logger,
	})
	n.replica = replica.New(replica.Config{
		Observer: c.Observer, Proposer: n.proposer, Reclaimer: n.reclaimer, Clock: n.clock, Random: c.Random, Logger: c.Logger,
		RecordLevel: n.self.RecordLevel, NoteMaster: n.master.Note, Advanced: n.reader.Applied, ExpectDeadline: n.expectDeadline,
		AwaitFence: n.awaitFence, MeterLock: c.Meter.LockChanged, Usage: n.usage, NeedEviction: n.needEviction,
		NoteShards: n.shards.Follow, Relay: n.relay,
	})
	n.lookout = &replica.Lookout{
		Replica: n.replica, Committed: n.committed, Wake: lookAhead, IsNeeded: func() bool { return n.proposer.IsRenewing() || n.reader.HasLogins() },
		Claim: n.proposer.ClaimEarly, Applied: n.proposer.Applied, UsersKnown: n.reader.UsersKnown,
	}
}

// run is the life of Raft on this node.
func (n *Node) run() error {
	if err := n.self.Enter(n.ctx, n.mesh, n.guard); err != nil || n.ctx.Err() != nil {
		return err
	}
	c := &n.config
	raft, err := raftx.Start(n.ctx, n.dir, raftx.Config{
		ID: c.ID, Dir: c.Dir, ElectionTimeout: c.ElectionTimeout, SnapshotBytes: c.SnapshotBytes,
		Machine: n.replica, Network: n.mesh, Members: n.members, Synced: c.Meter.Synced, Random: c.Random, Logger: c.Logger, Fatal: c.Fatal,
	})
	if err != nil {
		return err
	}
	n.raft.Store(raft)
	count := len(n.members.Relink())
	if count > 1 && c.PeerListener == nil {
		return fmt.Errorf("this node is one of %d, but has no peer address: give --peers or --peer-listen", count)
	}
	c.Logger.Info("started", "cluster", n.self.Identity().Cluster, "members", count)
	n.running.Go(func() { n.guard.Run(n.ctx, raft.LastIndex, func() { n.mesh.Announce(n.members.Links()) }) })
	return raft.Run(n.lead, n.routeChanged)
}

// lead returns when the term ends.
func (n *Node) lead(log *raftx.Leader) {
	c := &n.config
	l := leader.New(log, leader.Config{
		Self:      n.self.Identity(),
		Abilities: leader.Abilities{Level: c.Release.Level, Memory: c.Memory, FounderMemory: n.self.FounderMemory},
		Replica:   n.replica, Members: n.members, Reader: n.reader, Master: n.master, Clock: n.clock,
		WallClock: c.WallClock, Random: c.Random, Logger: c.Logger, HasCaughtUp: n.hasCaughtUp, Foresee: n.lookout.Foresee, TakeReading: n.takeReading,
		Worth: n.usage.Worth, LeadShard: n.leadShard,
	})
	n.leadership.Store(l)
	defer n.leadership.Store(nil)
	l.Run()
}

// Close stops the node. Requests that are still waiting fail.
func (n *Node) Close() {
	n.cancel()
	n.reader.Close() // before the mesh, which waits for another shard's request that may be a read
	n.mesh.Close()
	n.running.Wait()
	n.proposer.Close()
	n.dir.Close()
}

// configuration is empty until Raft runs.
func (n *Node) configuration() members.Configuration {
	if raft := n.raft.Load(); raft != nil {
		return raft.Configuration()
	}
	return nil
}

// hasCaughtUp reports whether the replica has applied all that was committed when the node started.
func (n *Node) hasCaughtUp() bool { return n.proposer.Incarnation() != 0 }

// peerPasswords holds back the replicated passwords until the replica has caught up,
// as one that it has only replayed may since have been removed.
func (n *Node) peerPasswords() peer.Passwords {
	passwords := n.config.PeerPasswords
	if replicated := passwords.Others; replicated != nil {
		passwords.Others = func() []string {
			if !n.hasCaughtUp() {
				return nil
			}
			return replicated()
		}
	}
	return passwords
}
