package backups

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/resp"
)

// beginOnShard is the one check of where the slots are. While a shard has a restore it freezes
// none, and while that is to replace its keys it takes none in. So what is staged is still
// its own at the commit, and the commit drops no key that has arrived meanwhile.
func beginOnShard(c *command.Call) {
	shards := c.State.Shards
	slots, err := slot.ParseSet(c.Args[4])
	switch {
	case shards == nil:
		c.Fail("NOSHARD this cluster is not a shard")
	case err != nil:
		c.Failf("ERR %v", err)
	case c.State.Restores.Named(c.Args[2]) != nil:
	case restoreModes[resp.Keyword(c.Args[3])] == state.RestoreOneKey:
		requireServed(c, slots)
	case shards.Outgoing != nil || len(shards.Order.Slots) > 0 || *slots != *shards.Served():
		c.Fail("MOVING the shard's slots are being moved, or have been")
	}
	beginRestore(c)
}

func requireServed(c *command.Call, slots *slot.Set) {
	switch lacking := slots.Without(c.State.Shards.Served()).Ranges(); {
	case len(lacking) == 0:
	case c.State.Shards.IsFrozen(lacking[0].First):
		c.Fail(command.ErrFrozen)
	default:
		c.Fail(command.Moved(c.State.Shards, lacking[0].First))
	}
}
