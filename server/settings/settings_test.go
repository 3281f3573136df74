package settings

import (
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func TestLimitsFollowTheReplica(t *testing.T) {
	const own, smallest = limits.Memory(1024 * limits.MiB), limits.Memory(128 * limits.MiB)
	replica := fsmtest.New(t, fsm.NoObserver{})
	live := New(own, state.New(0, 0, level.Latest, state.NoObserver{}))
	replica.Do("set", "k", "v")
	replica.Do("config", "set", "maxmemory", "1", "maxmemory-clients", "5mb")
	replica.Append(fsm.MemoryLimits{{Node: "n1", Bytes: smallest}})
	if live.IsFull() || live.Get().MaxMemory != 0 || live.SmallestMemory() != own {
		t.Fatal("it has changed before it was told of an entry")
	}
	live.Follow(replica.Machine().State())
	if !live.IsFull() || live.Pool.Limit() != 5*limits.MiB || live.RequestBytes() != int(smallest.Request()) {
		t.Errorf("full: %v, with %d bytes for clients and %d for a request", live.IsFull(), live.Pool.Limit(), live.RequestBytes())
	}
}
