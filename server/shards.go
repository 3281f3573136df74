package server

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/topology"
)

// followMoves is given the shard's state before and after an entry. If that has frozen some slots,
// those who wait for them, listen to them or cache their keys must go to the next owner.
func (s *Server) followMoves(before, after *shard.State) {
	if before == nil || after == nil || before.Moves == after.Moves {
		return
	}
	hasLeft := func(name string) bool { return !after.Serves(slot.Of(name)) }
	s.waits.Retry(hasLeft)
	s.hub.CloseSome(pubsub.Shard, hasLeft)
	s.hub.CloseSome(pubsub.Channel, func(channel string) bool {
		name, isOfLock := strings.CutPrefix(channel, lock.ChannelPrefix)
		return isOfLock && hasLeft(name)
	})
	s.tracker.InvalidateAll()
}

// route is for the commands that name slots and that no state machine runs.
func (c *conn) route(cmd local.Command, args []string) command.Error {
	if cmd.Routed == nil || !cmd.Has(command.Stateless) || c.server.settings.Shards() == nil {
		return ""
	}
	wanted, _, err := c.server.table.SlotOf(cmd.Spec, args)
	if err != "" {
		return err
	}
	if err := c.CatchUp(); err != nil {
		return local.ErrorOf(err)
	}
	if c.server.settings.Shards().IsFrozen(wanted) && c.pipeline.AwaitMove() != nil {
		return command.ErrFrozen
	}
	if shards := c.server.settings.Shards(); !shards.Serves(wanted) {
		return command.Moved(shards, wanted)
	}
	return ""
}

func (c *conn) topology() topology.Session {
	s := c.server
	// A node that has just started may have yet to replay the entry that made it a shard.
	_, _ = s.node.CatchUpOnce()
	return topology.Session{Shards: s.settings.Shards(), Node: s.node.Status().NodeID, Reply: c.reply, CatchUp: c.CatchUp, Inspect: s.node.Inspect}
}
