package shards

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

func initShard(c *command.Call) {
	become(c, shard.First(shard.ID(name(c, c.Args[2])), name(c, c.Args[3])))
}

func join(c *command.Call) {
	self, others := shard.ID(name(c, c.Args[2])), parseMap(c, c.Args[3])
	if c.State.Shards == nil && (c.State.Keys.Bytes() > 0 || c.State.Locks.Bytes() > 0 || len(c.State.Keys.Feeds()) > 0) {
		c.Fail("NOTEMPTY a new shard must have no keys, locks or feeds")
	}
	if others.Shard(self).ID != "" {
		c.Fail("ERR the map has a shard with that id already")
	}
	become(c, shard.Joining(self, others))
}

// become is safe to repeat.
func become(c *command.Call, next *shard.State) {
	switch present := c.State.Shards; {
	case c.Parent != nil:
		c.Fail("ERR a cluster cannot become a shard within a transaction")
	case present == nil:
		if err := c.State.BecomeShard(next); err != nil {
			c.Failf("ERR %v", err)
		}
	case present.Map.Deployment != next.Map.Deployment || present.Own().HasLeft:
		c.Fail("ERR this cluster is, or has been, a shard of another deployment")
	}
	c.Reply.OK()
}

func name(c *command.Call, arg string) string {
	const longest = 64
	if arg == "" || len(arg) > longest || strings.Trim(arg, "0123456789abcdef") != "" {
		c.Failf("ERR an id must have from 1 to %d hexadecimal digits, in lower case", longest)
	}
	return strings.Clone(arg)
}

func parseMap(c *command.Call, arg string) shard.Map {
	m, err := shard.UnmarshalMap(arg)
	if err != nil {
		c.Failf("ERR that is not a map of shards: %v", err)
	}
	return m
}

func leave(c *command.Call) {
	s := c.State.Shards
	if len(s.Map.SlotsOf(s.Self)) > 0 {
		c.Fail("ERR the shard still has slots")
	}
	c.State.Shards = s.Described(s.Own().Members, true)
	c.Reply.OK()
}

func forget(c *command.Call) {
	s := c.State.Shards
	gone := s.Map.Shard(shard.ID(c.Args[2]))
	isTarget := (len(s.Order.Slots) > 0 && s.Order.To == gone.ID) || (s.Outgoing != nil && s.Outgoing.Owner == gone.ID)
	switch {
	case gone.ID == "" || gone.ID == s.Self:
		c.Fail("ERR that is no other shard of this one's map")
	case isTarget || len(s.Map.SlotsOf(gone.ID)) > 0:
		c.Fail("ERR that shard has slots, or some are on their way to it")
	case !gone.HasLeft:
		c.State.Shards = s.Forgetting(gone.ID)
	}
	c.Reply.OK()
}

func describe(c *command.Call) {
	members, err := shard.UnmarshalMembers(c.Args[1])
	if err != nil {
		c.Failf("%s: %v", command.ErrBadData, err)
	}
	c.State.Shards = c.State.Shards.Described(members, c.State.Shards.Own().HasLeft)
	c.Reply.OK()
}

func inform(c *command.Call) {
	other := parseMap(c, c.Args[1])
	if other.Deployment != c.State.Shards.Map.Deployment {
		c.Fail("ERR that map is of another deployment")
	}
	c.State.Shards = c.State.Shards.Informed(&other)
	c.Reply.OK()
}

func publish(c *command.Call) {
	for i := 1; i+1 < len(c.Args); i += 2 {
		c.State.Observer.Publish(c.Args[i], c.Args[i+1])
	}
	c.Reply.OK()
}

func describeState(c *command.Call) {
	s := c.State.Shards
	to, ordered, frozen := s.Leaving()
	c.Reply.Map(9)
	c.Reply.Field("id").Bulk(string(s.Self))
	c.Reply.Field("map").Bulk(s.Map.Marshal())
	c.Reply.Field("keys").Count(c.State.Keys.Sizes()[0].Keys)
	c.Reply.Field("bytes").Int(c.State.Keys.Bytes())
	c.Reply.Field("maxmemory").Int(c.State.MaxMemory())
	c.Reply.Field("target").Bulk(string(to))
	c.Reply.Field("ordered").Count(ordered)
	c.Reply.Field("frozen").Count(frozen)
	c.Reply.Field("failure").Bulk(s.Failure)
}

func size(c *command.Call) {
	var bytes int64
	for key, value := range c.State.Keys.InSlots(parseRange(c, c.Args[2:])) {
		bytes += value.Bytes(key)
	}
	c.Reply.Int(bytes)
}

func order(c *command.Call) {
	s, to := c.State.Shards, c.State.Shards.Map.Shard(shard.ID(c.Args[2]))
	switch {
	case len(c.Args)%2 == 0:
		c.Fail(command.ErrSyntax)
	case len(c.Args) == 3: // it only ends the last order
	case to.ID == "" || to.ID == s.Self || to.HasLeft:
		c.Fail("ERR the target must be another shard of this one's map")
	}
	var wanted []slot.Range
	for pair := range slices.Chunk(c.Args[3:], 2) {
		r := parseRange(c, pair)
		if len(wanted) > 0 && r.First <= wanted[len(wanted)-1].Last {
			c.Fail("ERR the ranges must be in order, and must not overlap")
		}
		wanted = append(wanted, r)
	}
	c.State.Shards = s.Ordered(to.ID, wanted)
	c.Reply.Count(slot.Total(c.State.Shards.Order.Slots))
}

func parseRange(c *command.Call, args []string) slot.Range {
	first, last := c.Integer(args[0]), c.Integer(args[1])
	if first < 0 || first > last || last >= slot.Count {
		c.Failf("ERR a range goes from a lower slot to a higher one, within %v", slot.All)
	}
	return slot.Range{First: slot.Slot(first), Last: slot.Slot(last)}
}
