// Package state holds all that commands can change: the keys, locks, settings, users, scripts
// and counts of subscribers, at one level. It freezes them for snapshots and backups, and can
// undo a script's changes. It knows no commands.
package state

import (
	"cmp"
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// These bound how many expired keys, fields, leases and waits one entry removes. An entry of
// clients' commands removes few keys, unless the keys have outgrown maxmemory.
const (
	sweepKeys         = 16
	sweepKeysAtTick   = 512
	sweepKeysWhenFull = 1000
	sweepClaims       = 1000
)

// State is everything that commands can change.
type State struct {
	Keys      *keyspace.Keyspace
	Locks     *lock.Table
	Settings  Settings
	Level     level.Level
	Users     *acl.Users
	Scripts   *script.Store
	Libraries *script.Libraries
	// Subscribers is empty at level 1.
	Subscribers *pubsub.Table
	// Shards is nil unless the cluster is a shard.
	Shards *shard.State

	// Memory is the smallest member's limit, or 0 until the leader has logged one.
	Memory limits.Memory

	// Seed is given to every container, and is drawn when the cluster is founded.
	Seed datastructs.Seed
	// Restores is the restores in progress, in the order in which they began.
	Restores Restores
	// LastBackup is when the latest backup that was saved was taken, or 0.
	LastBackup logical.Unix

	// Observer is not in snapshots.
	Observer Observer
	// LocalAudience is set only outside the state machine. PUBSUB then reports on it.
	LocalAudience Audience

	// history is empty at level 1. historyAtBegin is what Rollback puts back.
	history, historyAtBegin lock.History

	following Following

	held heldEvents // of the script that is running
}

// New returns the state of a cluster that is founded at a Unix time and a level.
func New(seed datastructs.Seed, founded logical.Unix, l level.Level, observer Observer) *State {
	locks := lock.New(seed, observer)
	locks.RaiseTokens(founded)
	return &State{
		Keys:        keyspace.New(seed, observer),
		Locks:       locks,
		Settings:    defaultSettings(l),
		Level:       l,
		Users:       acl.NewUsers(),
		Scripts:     script.NewStore(seed),
		Libraries:   script.NewLibraries(seed),
		Subscribers: pubsub.New(),
		Observer:    observer,
		Seed:        seed,
	}
}

// Fork returns the State that writes go on in, in constant time. Reads that are using this one may go on.
func (s *State) Fork() *State {
	next := *s
	next.Keys, next.Locks, next.Subscribers = s.Keys.Fork(), s.Locks.Fork(), s.Subscribers.Clone()
	next.Scripts, next.Libraries, next.held = s.Scripts.Clone(), s.Libraries.Clone(), heldEvents{}
	return &next // no read looks at the restores
}

// Upgrade raises the level, and with it the settings that there are.
func (s *State) Upgrade(to level.Level) {
	if to > s.Level {
		s.Level, s.Settings = to, s.Settings.upgraded(to)
	}
}

// NextDeadline returns the first deadline that Advance will have to act on, or
// logical.Never.
func (s *State) NextDeadline() logical.Time {
	abandoned := logical.Earliest(s.Restores.nextDeadline(), s.following.Deadline)
	return logical.Earliest(abandoned, logical.Earliest(s.Locks.NextDeadline(), s.Keys.NextDeadline()))
}

// Advance acts on a bounded number of the deadlines that have passed, and then calls work, which
// applies an entry. It then sweeps one more key for each TTL that work has added, so that the
// sweep keeps up with any rate of writes.
func (s *State) Advance(at *logical.Instant, work func()) {
	if at.Passed(s.following.Deadline) {
		s.SetFollowing(Following{})
	}
	s.Locks.Sweep(at, sweepClaims)
	s.Keys.Sweep(at, sweepKeys)
	if s.exceedsMaxMemory() {
		s.Keys.Sweep(at, sweepKeysWhenFull)
	}
	s.dropAbandonedRestores(at)
	s.Settle(at, lock.Origin{})
	started, bytes := s.Keys.TimersStarted(), s.Keys.Bytes()
	work()
	s.Keys.Sweep(at, s.Keys.TimersStarted()-started)
	s.stopGrowth(bytes, at)
	s.Settle(at, lock.Origin{})
}

// Tick is the work of an entry that is there only to sweep.
func (s *State) Tick(at *logical.Instant) { s.Keys.Sweep(at, sweepKeysAtTick) }

// HasTickets reports whether anything is held for the clients of an incarnation.
func (s *State) HasTickets(incarnation ticket.Incarnation) bool {
	return s.Locks.HasWaiters(incarnation) || s.Subscribers.Has(incarnation) || len(s.Keys.WatchesOf(incarnation)) > 0
}

// DropTickets gives up all that is held for the clients of an incarnation.
func (s *State) DropTickets(incarnation ticket.Incarnation, at *logical.Instant) {
	s.Locks.DropWaiters(incarnation, at)
	s.Subscribers.Drop(incarnation)
	for _, id := range s.Keys.WatchesOf(incarnation) {
		s.Keys.Unwatch(id)
	}
}

// MaxMemory returns the size of the keys past which they may not grow, or 0 for none.
func (s *State) MaxMemory() int64 { return cmp.Or(s.Settings.MaxMemory, s.Memory.Keys()) }

// IsOutOfMemory reports whether the keys have outgrown maxmemory, and none can be evicted. Only a write may call it.
func (s *State) IsOutOfMemory() bool {
	return s.exceedsMaxMemory() && !s.Keys.HasEvictable(s.evictionScope())
}

func (s *State) exceedsMaxMemory() bool {
	return limits.IsPastMaxMemory(s.Keys.Bytes(), s.MaxMemory())
}

// Ceiling returns the size that the keys must not pass, even in the middle of a
// transaction or a script, and whatever maxmemory is. A command that exhausted one replica's
// memory would exhaust every replica's, and would do so again at each replay. Like the other
// shares of Memory, the ceiling holds only once the leader has logged the members' limits.
func (s *State) Ceiling() int64 {
	if s.Memory == 0 {
		return math.MaxInt64
	}
	allowed := max(s.Settings.MaxMemory, s.Memory.Keys())
	return allowed + min(s.Memory.Overshoot(), math.MaxInt64-allowed)
}

// Room returns how far the keys are below the ceiling.
func (s *State) Room() int64 { return s.Ceiling() - s.Keys.Bytes() }
