// Package leader is what a node does, beside Raft, in a term that it leads. Each job is a
// type, with its own lock if it shares state:
//
//	progress    probes the followers, and keeps their answers
//	appender    stamps proposals, and appends them in that order
//	readIndex   confirms reads with a majority
//	timekeeper  keeps the cluster's clock, and logs the deadlines that pass
//	evictor     logs which keys to evict
//	membership  changes the members, and logs what they are able to do
//	transfer    hands over to a follower
//
// A job may call those above it in this list while it holds its lock, and membership may call transfer.
package leader

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/clock"
	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/master"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// retryInterval is how soon an entry of the leader's own is tried again.
	retryInterval = 50 * time.Millisecond
	// pollInterval is how often followers are probed while the leader waits for their answers.
	pollInterval = 10 * time.Millisecond
)

// Log is Raft in the term. See raftx.Leader.
type Log interface {
	Context() context.Context
	Term() fsm.Term
	IsCurrent() bool
	CommitIndex() fsm.Index
	Barrier() (fsm.Index, error)
	AwaitApplied(fsm.Index) error
	Ready(first fsm.Index, isLive func(id string) bool)

	HasRoom() bool
	Append(entry []byte) (committed func() (fsm.Index, error))
	Put(members.Member) (fsm.Index, error)
	Remove(id string) (fsm.Index, error)
	HandOver(successor string) error

	Expect(id string)
	Matched(id string) fsm.Index
	HasCaughtUp(id string) bool
}

// Replica is the leader's own state machine. See replica.Replica.
//
// No job may wait for it past the end of the term. The node's next term waits for the jobs,
// and a replica that awaits a fence waits for that term.
type Replica interface {
	InspectUntil(context.Context, func(m *fsm.Machine, now logical.Time)) bool
	Applied() fsm.Index
	Level() level.Level
	Announced() []fsm.Member
}

// Members is what the node knows of the members. See members.View.
type Members interface {
	Relink() members.Configuration
	AnnouncedAddress(members.Member) string
	Remote(id string) *peer.Remote
	Send(id string, message peer.Message)
}

// Asker is where the answer to a request for a read index goes.
type Asker interface{ Answer(peer.ReadIndex) }

// Config is what a leader needs of its node.
type Config struct {
	Self identity.Identity
	// Abilities are this node's own.
	Abilities Abilities
	Replica   Replica
	Members   Members
	Reader    Asker
	Master    *master.Tracker
	Clock     *clock.Clock
	WallClock func() time.Time
	Random    func() uint64
	Logger    hclog.Logger
	// HasCaughtUp reports whether the replica has had all that was committed when the node started.
	HasCaughtUp func() bool
	// Foresee returns how far the replica will have got once it has applied a committed entry, or a later one.
	Foresee func(fsm.Index) (fsm.Progress, error)
	// TakeReading gives this node a reading, as a probe gives one to the others.
	TakeReading func(leader string, term fsm.Term, now logical.Time)
	// Worth is lowest for the key that has been used least.
	Worth func(keyspace.Name, logical.Time) int64
	// LeadShard starts to deal with the other shards, if there are any, until the term ends. It does not wait.
	LeadShard func(context.Context)
}

// Abilities is what a node can follow and hold.
type Abilities struct {
	Level  level.Level
	Memory limits.Memory
	// FounderMemory returns the memory limit that a directory's node had as a founder, or 0.
	FounderMemory func(nonce string) limits.Memory
}

// Leadership is the jobs of one term. To its own node it is the peer.Leader.
type Leadership struct {
	config Config
	log    Log
	// ready is set once the term's first entries are committed.
	ready atomic.Bool
	// These are set before that, and do not change afterwards. first is the term's first entry.
	clock clock.Reading
	first fsm.Index

	progress   *progress
	appender   *appender
	readIndex  *readIndex
	timekeeper *timekeeper
	evictor    *evictor
	membership *membership
	transfer   *transfer
}

// New returns the Leadership of a term that has just begun.
func New(log Log, config Config) *Leadership {
	l := &Leadership{config: config, log: log}
	now := func() logical.Time { return l.clock.Now() }
	l.progress = &progress{self: config.Self.Node, term: log.Term(), began: time.Now(), links: config.Members, reading: l.reading, acked: sched.NewSignal()}
	l.appender = &appender{log: log, level: config.Replica.Level, now: now, random: config.Random}
	l.readIndex = &readIndex{log: log, progress: l.progress, now: now}
	l.timekeeper = &timekeeper{
		replica: config.Replica, progress: l.progress, commit: l.appender.commit, now: now, wallClock: config.WallClock, wake: sched.NewSignal(),
	}
	l.evictor = &evictor{replica: config.Replica, commit: l.appender.commit, worth: config.Worth, random: config.Random, wake: sched.NewSignal()}
	l.transfer = &transfer{log: log, progress: l.progress, applied: config.Replica.Applied}
	l.membership = &membership{
		log: log, own: config.Abilities, replica: config.Replica, members: config.Members, progress: l.progress,
		commit: l.appender.commit, handOver: l.transfer.handOver,
	}
	l.progress.setMembers(config.Members.Relink())
	return l
}

// Run does the leader's work until the term ends.
func (l *Leadership) Run() {
	ctx := l.log.Context()
	first, err := l.begin(ctx)
	for ; err != nil; first, err = l.begin(ctx) {
		if !sched.Sleep(ctx, retryInterval) {
			return
		}
	}
	l.first = first
	l.log.Ready(first, l.progress.isLive)
	l.ready.Store(true)
	l.config.Logger.Info("leading", "term", l.Term())

	var jobs sync.WaitGroup
	defer jobs.Wait()
	jobs.Go(func() { sched.Every(ctx, peer.ProbeInterval, l.sendReadings) })
	if l.log.AwaitApplied(first) != nil { // the other jobs go by the replica
		return
	}
	succession := l.config.Master.Succession(l.progress.began, func(id string) time.Time { return l.progress.get(id).ackedAt })
	for _, job := range []func(){
		func() { l.timekeeper.correctOffset(ctx) }, l.membership.dropSilent, l.membership.tend, func() { l.succeed(succession) },
	} {
		jobs.Go(func() { sched.Every(ctx, peer.ProbeInterval, job) })
	}
	jobs.Go(func() { l.evictor.run(ctx) })
	l.config.LeadShard(ctx)
	l.timekeeper.runTicks(ctx)
}

// begin starts the term's clock, and commits its first entry. It does not wait for a replica that
// is busy with a slow command, since leases must be renewed meanwhile.
//
// A node that has not caught up may be the cluster's first leader. It also logs the level that the
// founders agreed on and the memory limits, so that no command runs without them.
func (l *Leadership) begin(ctx context.Context) (first fsm.Index, _ error) {
	l.progress.probeAll()
	mayBeFirst := !l.config.HasCaughtUp()
	barrier, err := l.log.Barrier()
	if err == nil && mayBeFirst {
		err = l.log.AwaitApplied(barrier)
	}
	if err != nil {
		return 0, err
	}
	last, err := l.config.Foresee(barrier)
	if err != nil {
		return 0, err
	}
	now, entry := l.timekeeper.resume(ctx, last, l.config.Clock.Latest())
	l.clock = l.config.Clock.Start(now)
	first, err = l.appender.replicate(entry)
	if err == nil && mayBeFirst {
		err = l.membership.logLevel(l.config.Self.Level())
	}
	if err == nil && mayBeFirst {
		err = l.membership.logMemoryLimits()
	}
	return first, err
}

// reading is 0 until the leader is ready.
func (l *Leadership) reading() logical.Time {
	if !l.ready.Load() {
		return 0
	}
	return l.clock.Now()
}

func (l *Leadership) sendReadings() {
	l.progress.probeAll()
	l.config.TakeReading(l.config.Self.Node, l.Term(), l.reading())
}

// succeed makes this node the master once the present one has stopped serving.
func (l *Leadership) succeed(succession *master.Succession) {
	if !l.config.Replica.Level().Has(level.ReplicatedMaster) {
		return
	}
	if appointment, isDue := succession.Due(l.log.Context()); isDue {
		if _, err := l.appender.commit(appointment); err == nil {
			l.config.Logger.Info("this node is now the master that Sentinel clients are sent to")
		}
	}
}

// Term returns the term.
func (l *Leadership) Term() fsm.Term { return l.log.Term() }

// IsReady reports whether the leader has begun to serve, and has not ended. Only then may
// it be used, but for Acknowledged.
func (l *Leadership) IsReady() bool { return l.ready.Load() && l.log.Context().Err() == nil }

// Propose implements peer.Leader.
func (l *Leadership) Propose(proposal fsm.Proposal) { l.appender.append(proposal) }

// ProposeFor takes a follower's proposal.
func (l *Leadership) ProposeFor(from identity.Identity, proposal fsm.Proposal) {
	if l.progress.heardFrom(from) {
		l.log.Expect(from.Node)
		l.appender.append(proposal)
	}
}

// AskReadIndex implements peer.Leader.
func (l *Leadership) AskReadIndex(request peer.ReadRequest) {
	l.readIndex.confirm(request, "", l.config.Reader)
}

// AskReadIndexFor takes a follower's request for a read index.
func (l *Leadership) AskReadIndexFor(from identity.Identity, request peer.ReadRequest, asker Asker) {
	if l.progress.get(from.Node).Nonce == from.Nonce {
		l.log.Expect(from.Node)
		l.readIndex.confirm(request, from.Nonce, asker)
	}
}

// Acknowledged takes a follower's answer to a probe.
func (l *Leadership) Acknowledged(from identity.Identity, ack peer.Ack) {
	if ack.Term != l.Term() || !l.progress.record(from, ack) {
		return
	}
	l.readIndex.release()
	if ack.Listening {
		l.log.Expect(from.Node)
	}
}

// ExpectDeadline is told the state machine's next deadline.
func (l *Leadership) ExpectDeadline(deadline logical.Time) { l.timekeeper.expect(deadline) }

// NeedEviction is told that the keys have outgrown maxmemory.
func (l *Leadership) NeedEviction() { l.evictor.wake.Raise() }

// Change implements peer.Leader.
func (l *Leadership) Change(request peer.ChangeRequest) (fsm.Index, error) {
	if err := l.log.AwaitApplied(l.first); err != nil { // a newcomer is judged by the replica's level
		return 0, err
	}
	return l.membership.change(request)
}

// HandOver implements peer.Leader.
func (l *Leadership) HandOver(to string) error {
	if to == l.config.Self.Node {
		return nil
	}
	return l.transfer.handOver(to)
}

// Followers implements peer.Leader.
func (l *Leadership) Followers() (all []peer.Follower, _ error) {
	committed := l.log.CommitIndex()
	for _, f := range l.progress.list() {
		lag := committed - min(committed, l.log.Matched(f.ID))
		all = append(all, peer.Follower{ID: f.ID, Answering: l.progress.isLive(f.ID), Lag: uint64(lag)})
	}
	return all, nil
}
