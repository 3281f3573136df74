package server

import (
	"maps"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/push"
)

func init() {
	const traits = whileSubscribed | notInTransaction
	register("pubsub", []row{
		{command.Spec{Name: "subscribe", Arity: -2, Syntax: "channel [channel ...]",
			Summary: "Listens to channels."}, subscribeTo(push.Channel), traits},
		{command.Spec{Name: "psubscribe", Arity: -2, Syntax: "pattern [pattern ...]",
			Summary: "Listens to the channels that match patterns."}, subscribeTo(push.Pattern), traits},
		{command.Spec{Name: "ssubscribe", Arity: -2, Syntax: "shardchannel [shardchannel ...]",
			Summary: "Listens to the channels of SPUBLISH."}, subscribeTo(push.Shard), traits},
		{command.Spec{Name: "unsubscribe", Arity: -1, Syntax: "[channel [channel ...]]",
			Summary: "Stops listening to some channels, or to all."}, unsubscribeFrom(push.Channel), traits},
		{command.Spec{Name: "punsubscribe", Arity: -1, Syntax: "[pattern [pattern ...]]",
			Summary: "Stops listening to some patterns, or to all."}, unsubscribeFrom(push.Pattern), traits},
		{command.Spec{Name: "sunsubscribe", Arity: -1, Syntax: "[shardchannel [shardchannel ...]]",
			Summary: "Stops listening to some channels of SPUBLISH, or to all."}, unsubscribeFrom(push.Shard), traits},

		{Spec: command.Spec{Name: "pubsub", Arity: -2, Summary: "Looks at this node's subscriptions."}},
		{command.Spec{Name: "pubsub|channels", Arity: -2, Syntax: "[pattern]",
			Summary: "Lists the channels that have subscribers on this node."}, listChannels(push.Channel), 0},
		{command.Spec{Name: "pubsub|shardchannels", Arity: -2, Syntax: "[pattern]",
			Summary: "Lists the shard channels that have subscribers on this node."}, listChannels(push.Shard), 0},
		{command.Spec{Name: "pubsub|numsub", Arity: -2, Syntax: "[channel [channel ...]]",
			Summary: "Counts the subscribers of channels on this node."}, countSubscribers(push.Channel), 0},
		{command.Spec{Name: "pubsub|shardnumsub", Arity: -2, Syntax: "[shardchannel [shardchannel ...]]",
			Summary: "Counts the subscribers of shard channels on this node."}, countSubscribers(push.Shard), 0},
		{command.Spec{Name: "pubsub|numpat", Arity: 2,
			Summary: "Counts the patterns that have subscribers on this node."}, countPatterns, 0},
		helpRow("pubsub"),
	})
}

// commandPrefix is what comes before "subscribe" in the names of each kind.
var commandPrefix = [push.Kinds]string{push.Pattern: "p", push.Shard: "s"}

func subscribeTo(kind push.Kind) handler {
	return func(c *conn, args []string) command.Error {
		for _, name := range args[1:] {
			if err := checkPattern(name); kind == push.Pattern && err != "" {
				return err
			}
		}
		// A replica that is behind would deliver what was published before the call.
		if err := c.confirm(); err != "" {
			return err
		}
		// It may also have let a right pass that is gone.
		if err := c.authorize(c.server.table.Named(args[0]), nil, args); err != "" {
			return err
		}
		for _, name := range args[1:] {
			c.subscribe(kind, name)
			c.acknowledge(kind, "subscribe", name, true)
		}
		return ""
	}
}

func unsubscribeFrom(kind push.Kind) handler {
	return func(c *conn, args []string) command.Error {
		names := args[1:]
		if len(names) == 0 {
			names = slices.Sorted(maps.Keys(c.subscriptions[kind]))
		}
		if len(names) == 0 {
			c.acknowledge(kind, "unsubscribe", "", false)
		}
		for _, name := range names {
			c.unsubscribe(kind, name)
			c.collectMessages() // after the last acknowledgement they would pass for replies
			c.acknowledge(kind, "unsubscribe", name, true)
		}
		return ""
	}
}

func (c *conn) subscribe(kind push.Kind, name string) {
	if _, already := c.subscriptions[kind][name]; already {
		return
	}
	if c.subscriptions[kind] == nil {
		c.subscriptions[kind] = map[string]struct{}{}
	}
	name = strings.Clone(name)
	c.subscriptions[kind][name] = struct{}{}
	c.server.hub.Subscribe(c.mailbox, kind, name)
}

func (c *conn) unsubscribe(kind push.Kind, name string) {
	if _, has := c.subscriptions[kind][name]; has {
		delete(c.subscriptions[kind], name)
		c.server.hub.Unsubscribe(c.mailbox, kind, name)
	}
}

// acknowledge reports a change, and how many subscriptions there are now. Shard
// channels are counted apart.
func (c *conn) acknowledge(kind push.Kind, verb, name string, named bool) {
	c.dropSilenced()
	c.reply.Push(3)
	c.reply.Bulk(commandPrefix[kind] + verb)
	c.reply.BulkOrNull(name, named)
	if kind == push.Shard {
		c.reply.Count(len(c.subscriptions[kind]))
	} else {
		c.reply.Count(len(c.subscriptions[push.Channel]) + len(c.subscriptions[push.Pattern]))
	}
	c.audible = c.reply.Len()
}

func listChannels(kind push.Kind) handler {
	return func(c *conn, args []string) command.Error {
		if len(args) > 3 {
			return wrongSubcommandArity(args)
		}
		names := c.server.hub.Names(kind)
		if len(args) == 3 {
			if err := checkPattern(args[2]); err != "" {
				return err
			}
			names = matching(names, args[2])
		}
		slices.Sort(names)
		c.reply.Bulks(names)
		return ""
	}
}

func wrongSubcommandArity(args []string) command.Error {
	return command.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], strings.ToUpper(args[0]))
}

func countSubscribers(kind push.Kind) handler {
	return func(c *conn, args []string) command.Error {
		c.reply.Array(2 * len(args[2:]))
		for _, name := range args[2:] {
			c.numberField(name, int64(c.server.hub.CountSubscribers(kind, name)))
		}
		return ""
	}
}

func countPatterns(c *conn, _ []string) command.Error {
	c.reply.Count(c.server.hub.CountNames(push.Pattern))
	return ""
}
