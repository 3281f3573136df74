// Package settings keeps a copy of the replicated settings and limits that connections
// consult for each request, so that they can do so without locking the replica.
package settings

import (
	"cmp"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/server/quota"
)

// Live is the settings and limits as of the last entry applied. It is safe for concurrent use.
type Live struct {
	// Memory is what this node may use, and Pool is the clients' share of that.
	Memory limits.Memory
	Pool   *quota.Pool

	settings       atomic.Pointer[state.Settings]
	isFull         atomic.Bool
	smallestMemory atomic.Int64
	level          atomic.Uint64
	shards         atomic.Pointer[shards]
}

// New returns the settings of a node whose replica is in an initial state.
func New(memory limits.Memory, initial *state.State) *Live {
	l := &Live{Memory: memory}
	l.Pool = quota.New(memory.Clients(), l.IsOverrun)
	l.settings.Store(&initial.Settings)
	l.shards.Store(noShards())
	l.Follow(initial)
	return l
}

// Follow must be called after each entry.
func (l *Live) Follow(replica *state.State) {
	if !replica.Settings.Is(l.Get()) {
		l.settings.Store(new(replica.Settings))
		l.Pool.SetLimit(replica.Settings.MaxClientBytes(l.Memory))
	}
	l.followShards(replica.Shards)
	l.level.Store(uint64(replica.Level))
	l.isFull.Store(replica.IsOutOfMemory())
	l.smallestMemory.Store(int64(min(cmp.Or(replica.Memory, l.Memory), l.Memory)))
}

// Get returns the settings, which must not be changed.
func (l *Live) Get() *state.Settings { return l.settings.Load() }

// Level returns the cluster's level.
func (l *Live) Level() level.Level { return level.Level(l.level.Load()) }

// IsFull reports whether the keys are past maxmemory.
func (l *Live) IsFull() bool { return l.isFull.Load() }

// SmallestMemory returns the least memory limit of this node and those in the log.
func (l *Live) SmallestMemory() limits.Memory { return limits.Memory(l.smallestMemory.Load()) }

// RequestBytes bounds a request or a transaction, which every member must hold.
func (l *Live) RequestBytes() int {
	return int(min(l.Get().MaxRequestBytes, l.SmallestMemory().Request()))
}

// IsOverrun reports whether clients that hold so many bytes put the node in danger: they
// hold more than waiting for room would have let them, and the heap is large. The count
// alone can be far too high, since all the subscribers of a large message share it.
func (l *Live) IsOverrun(used int64) bool {
	largestPart := l.Memory.Reply() * 3 / 2 // a reply, with its buffer's unused room
	return used-l.Pool.Limit() > largestPart && process.HeapBytes() > int64(l.Memory/2)
}
