package fsm

import (
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Figures is what a node reports of its replica. They are taken after each entry, so that
// a report waits for no slow command.
type Figures struct {
	Databases     [limits.Databases]keyspace.Size
	MeanDeadlines [limits.Databases]logical.Time
	// KeyBytes is the keys' size as maxmemory counts it, and MaxMemory is that limit or 0.
	KeyBytes, MaxMemory int64
	Eviction            state.Eviction
	NeedsEviction       bool
	// IsFollowing means that an import keeps the keys in step with a Redis, so that clients may not write.
	IsFollowing bool
	// LockBytes is the lock table's size, and MaxLockBytes the size past which an acquire gets OOM, or 0.
	LockBytes, MaxLockBytes       int64
	Shards                        *shard.State
	LocksHeld, LockWaiters        int
	Scripts, Libraries, Functions int
	NextDeadline                  logical.Time
	LastBackup                    logical.Unix
}

// Figures takes constant time.
func (m *Machine) Figures() Figures {
	s := m.state
	f := Figures{
		Databases: s.Keys.Sizes(), KeyBytes: s.Keys.Bytes(), MaxMemory: s.MaxMemory(), NextDeadline: s.NextDeadline(),
		LocksHeld: s.Locks.Held(), LockWaiters: s.Locks.Waiters(), Scripts: s.Scripts.Len(), LastBackup: s.LastBackup,
		Eviction: s.Settings.Eviction, NeedsEviction: s.NeedsEviction(), IsFollowing: s.IsFollowing(),
		LockBytes: s.Locks.Bytes(), MaxLockBytes: s.Memory.Locks(), Shards: s.Shards,
	}
	f.MeanDeadlines = s.Keys.MeanDeadlines()
	f.Libraries, f.Functions = s.Libraries.Len()
	return f
}

// IsOutOfMemory reports whether the keys are past maxmemory, with none to evict.
func (f *Figures) IsOutOfMemory() bool {
	return limits.IsPastMaxMemory(f.KeyBytes, f.MaxMemory) && !f.NeedsEviction
}
