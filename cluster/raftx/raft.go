package raftx

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// A leader whose log write is this overdue falls silent, so that it is
	// replaced. Raft would have it lead for ever, since heartbeats need no disk.
	diskStalled = time.Second
	// A node whose log write is this overdue gives up.
	diskDead = 30 * time.Second

	// pollInterval is how often a condition is looked at, where Raft gives no signal.
	pollInterval = 10 * time.Millisecond
)

// Network carries Raft's calls. See peer.Mesh.
type Network interface {
	Call(node string, request, result any, snapshot io.Reader) error
	Begin(nonce string, request peer.Append) *peer.Pending
}

// Members is what the node knows of the members. See members.View.
type Members interface {
	Commit(members.Configuration, fsm.Index)
	WasRemoved(identity.Identity) bool
	Remote(id string) *peer.Remote
	Send(id string, message peer.Message)
}

// Config is what Raft needs of its node. See cluster.Config.
type Config struct {
	ID string
	// Dir is the data directory's path, for messages.
	Dir             string
	ElectionTimeout time.Duration
	SnapshotBytes   int64

	Machine Machine
	Network Network
	Members Members
	// Synced is told of each append to the log.
	Synced func(took time.Duration)
	Random func() uint64
	Logger hclog.Logger
	Fatal  func(error)
}

// Raft is a node's Raft.
type Raft struct {
	config    Config
	nonce     string
	ctx       context.Context
	stores    *storage.Stores
	compactor *compactor
	applier   *applier
	candidacy *candidacy
	// raft is set before started is closed. Its goroutines run a moment earlier.
	raft    *raft.Raft
	started chan struct{}
	// leader is set for each term that this node leads in.
	leader atomic.Pointer[Leader]

	// calls is what arrives from other nodes.
	calls chan raft.RPC
	// turn is held by the append or the snapshot that Raft is given. It keeps a snapshot
	// from overtaking an append that has been cut to follow an earlier one.
	turn chan struct{}
	// tuning guards changes to Raft's reloadable settings.
	tuning sync.Mutex
}

// Start opens a directory's stores, loads its snapshot, and starts Raft. Run must follow.
func Start(ctx context.Context, dir *storage.Dir, config Config) (*Raft, error) {
	logger := quietLogger{config.Logger.Named("raft")}
	stores, err := dir.Stores(logger, config.Fatal)
	if err != nil {
		return nil, err
	}
	r := &Raft{
		config: config, nonce: dir.Identity.Nonce, ctx: ctx, stores: stores,
		compactor: newCompactor(config.SnapshotBytes, config.Random), applier: newApplier(), started: make(chan struct{}),
		calls: make(chan raft.RPC, 16), // room for heartbeats and commit notices, which do not wait
		turn:  make(chan struct{}, 1),
	}
	r.candidacy = r.newCandidacy(dir.Identity)
	r.raft, err = raft.NewRaft(config.settings(logger), machine{r}, log{stores.Log, r}, stable{stores.Stable, r}, stores.Snapshots, transport{r})
	if err != nil {
		return nil, fmt.Errorf("starting Raft: %w", err)
	}
	close(r.started)
	return r, nil
}

// Run calls lead on a goroutine of its own for each term that this node leads in, and
// changed whenever the leader may have changed. When the context ends, it stops Raft.
func (r *Raft) Run(lead func(*Leader), changed func()) error {
	var running sync.WaitGroup
	running.Go(r.applyCommitted)
	running.Go(r.compact)
	r.followLeadership(lead, changed)
	err := r.raft.Shutdown().Error()
	running.Wait()
	if err != nil {
		return err
	}
	return r.stores.Close()
}

func (r *Raft) followLeadership(lead func(*Leader), changed func()) {
	observations := make(chan raft.Observation, 1)
	r.raft.RegisterObserver(raft.NewObserver(observations, false, func(o *raft.Observation) bool {
		_, ofLeader := o.Data.(raft.LeaderObservation)
		return ofLeader
	}))
	var leading sync.WaitGroup
	defer leading.Wait()
	for r.ctx.Err() == nil { // observations can be dropped, so they are only a reason to look
		if l := r.leader.Load(); l != nil && !l.IsCurrent() {
			l.end()
			r.leader.Store(nil)
			leading.Wait()
		}
		if term := r.Term(); r.leader.Load() == nil && r.leadsIn(term) {
			l := newLeader(r, term)
			r.leader.Store(l)
			leading.Go(func() {
				defer l.setFollowers(nil)
				lead(l)
			})
		}
		changed()
		select {
		case <-observations:
		case <-time.After(peer.ProbeInterval + sched.UntilTick(peer.ProbeInterval)):
		case <-r.ctx.Done():
		}
	}
}

// Term returns the latest term that this node knows.
func (r *Raft) Term() fsm.Term { return fsm.Term(r.raft.CurrentTerm()) }

// leadsIn reports whether this node is the leader of a term. Raft stops leading
// before it changes the term, so reading the term on both sides settles it.
func (r *Raft) leadsIn(term fsm.Term) bool {
	return r.Term() == term && r.raft.State() == raft.Leader && r.Term() == term
}

// Role returns "leader", "candidate" or "follower".
func (r *Raft) Role() string {
	if state := r.raft.State(); state != raft.Shutdown {
		return strings.ToLower(state.String())
	}
	return "follower"
}

// LeaderID is empty if this node knows no leader.
func (r *Raft) LeaderID() string {
	_, id := r.raft.LeaderWithID()
	return string(id)
}

// CommitIndex returns the last entry known to be committed. Raft's starts at 0, even with a snapshot.
func (r *Raft) CommitIndex() fsm.Index {
	return max(fsm.Index(r.raft.CommitIndex()), r.SnapshotIndex())
}

// SnapshotIndex returns the last entry of the latest snapshot.
func (r *Raft) SnapshotIndex() fsm.Index { return fsm.Index(r.compactor.index.Load()) }

// LastIndex returns the index of the last entry.
func (r *Raft) LastIndex() fsm.Index { return fsm.Index(r.raft.LastIndex()) }

// LastEntry returns the position of the last entry, committed or not, in the log or in the snapshot.
func (r *Raft) LastEntry() storage.Position {
	stats := r.raft.Stats() // Raft has no other way to ask, and this one needs no disk
	position := func(prefix string) storage.Position {
		term, _ := strconv.ParseUint(stats[prefix+"_term"], 10, 64)
		index, _ := strconv.ParseUint(stats[prefix+"_index"], 10, 64)
		return storage.Position{Term: term, Index: index}
	}
	// Raft goes on reporting the end of a log that the leader's snapshot has erased.
	if index, _ := r.stores.Log.LastIndex(); index == 0 {
		return position("last_snapshot")
	}
	return position("last_snapshot").Later(position("last_log"))
}

// Configuration returns the last one in the log, committed or not.
func (r *Raft) Configuration() members.Configuration {
	return decode(r.raft.GetConfiguration().Configuration())
}

// Stores returns the stores, for their figures.
func (r *Raft) Stores() *storage.Stores { return r.stores }

// IsStalled reports whether a write to the log has been under way for too long.
func (r *Raft) IsStalled() bool { return r.stores.Log.Overdue() > diskStalled }

// CheckDisk stops the node if its disk no longer answers.
func (r *Raft) CheckDisk() {
	if r.stores.Log.Overdue() > diskDead {
		r.config.Fatal(fmt.Errorf("the disk of %s has not finished a write in %v", r.config.Dir, diskDead))
	}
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
