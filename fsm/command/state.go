package command

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// These bound what one entry removes of the due keys, and of the due leases and
// waits. Clients' entries sweep few keys, unless they need the memory.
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

	// Memory is the smallest member's limit, or 0 until the leader has logged one.
	Memory limits.Memory

	// Table has the commands of Level. Like Observer, it is not in snapshots.
	Table    *Table
	Observer Observer
	// LocalAudience is set only outside the state machine. PUBSUB then reports on it.
	LocalAudience Audience

	seed     datastructs.Seed
	restores restores
	held     heldEvents // of the script that is running
}

// NewState returns the state of a cluster that is founded at a Unix time. It is at
// the level of its table.
func NewState(seed datastructs.Seed, founded logical.Unix, table *Table, observer Observer) *State {
	locks := lock.New(seed, observer)
	locks.RaiseTokens(founded)
	return &State{
		Keys:        keyspace.New(seed, observer),
		Locks:       locks,
		Settings:    defaultSettings(table.level),
		Level:       table.level,
		Users:       acl.NewUsers(),
		Scripts:     script.NewStore(seed),
		Libraries:   script.NewLibraries(seed),
		Subscribers: pubsub.New(),
		Table:       table,
		Observer:    observer,
		seed:        seed,
	}
}

// Upgrade raises the level, and with it the commands and the settings that there are.
func (s *State) Upgrade(to level.Level) {
	if to > s.Level {
		s.Level, s.Table, s.Settings = to, TableAt(to), s.Settings.upgraded(to)
	}
}

// NextDeadline returns the first deadline that Advance will have to act on, or
// logical.Never.
func (s *State) NextDeadline() logical.Time {
	return logical.Earliest(s.restores.nextDeadline(), logical.Earliest(s.Locks.NextDeadline(), s.Keys.NextDeadline()))
}

// Advance acts on a bounded number of the deadlines that have passed, and then has
// an entry do its work. However fast that gives keys TTLs, the sweep keeps up.
func (s *State) Advance(at *logical.Instant, work func()) {
	s.Locks.Sweep(at, sweepClaims)
	s.Keys.Sweep(at, sweepKeys)
	if s.IsOutOfMemory() {
		s.Keys.Sweep(at, sweepKeysWhenFull)
	}
	s.dropAbandonedRestores(at)
	started := s.Keys.TimersStarted()
	work()
	s.Keys.Sweep(at, s.Keys.TimersStarted()-started)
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
