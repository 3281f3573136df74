// Package connection has the commands that serve a client's connection: PING, SELECT and the like,
// and the state machine's side of transactions and of publishing.
package connection

import (
	"slices"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const since = level.Level(level.SharedSubscribers)
	helpRow := command.HelpRow("pubsub")
	helpRow.Flags |= command.ReadsSubscribers // it is answered at the same levels as its siblings
	helpRow.Category = command.CategorySlow   // as in Redis, it is not in @pubsub
	return slices.Concat(command.Family("connection", []command.Spec{
		{Name: "ping", Arity: -1, Flags: command.Stateless | command.Fast | command.WhileSubscribed, Run: ping, Tips: command.ToAllShards | command.AllSucceed,
			Syntax: "[value]", Summary: "Answers PONG, or with its argument."},
		{Name: "echo", Arity: 2, Flags: command.Stateless | command.Fast, Run: echo,
			Syntax: "value", Summary: "Answers with its argument."},
		{Name: "select", Arity: 2, Flags: command.Stateless | command.Fast | command.SelectsDB, Run: selectDB,
			Syntax: "db", Summary: "Chooses the database for the commands that follow."},
	}), command.Family("server", []command.Spec{
		{Name: "time", Arity: 1, Flags: command.Fast, Run: unixTime, Tips: command.RandomReply,
			Summary: "Reads the cluster's clock, as Unix seconds and microseconds."},
	}), command.Family("transactions", []command.Spec{
		{Name: watchName, Arity: -1, Flags: command.Internal | command.Write | command.NoData | command.NoScript, Routed: command.EveryArg, Run: watch, Cancel: unwatch},
		{Name: execName, Arity: -2, Flags: command.Internal | command.Write | command.NoScript | command.RunsTransaction, Routed: namesInParts, Parts: Parts, Run: exec},
		{Name: execReadName, Arity: -2, Flags: command.Internal | command.NoScript | command.RunsTransaction, Routed: namesInParts, Parts: Parts, Run: exec},
	}), command.Family("pubsub", []command.Spec{
		{Name: "publish", Arity: 3, Flags: command.Write | command.NoData | command.Fast, Channels: command.OneChannel, Run: publish,
			Syntax: "channel message", Summary: "Sends a message to the subscribers on every node, and counts them."},
		{Name: "spublish", Arity: 3, Flags: command.Write | command.NoData | command.Fast, Channels: command.OneChannel, Routed: command.FirstArg, Run: spublish,
			Syntax: "shardchannel message", Summary: "Sends a message to those who used SSUBSCRIBE, and counts them."},

		{Name: "pubsub", Arity: -2, Since: since, Summary: "Looks at the subscriptions on all nodes."},
		{Name: "pubsub|channels", Arity: -2, Flags: command.ReadsSubscribers, Run: listChannels(pubsub.Channel),
			Syntax: "[pattern]", Summary: "Lists the channels that have subscribers."},
		{Name: "pubsub|shardchannels", Arity: -2, Flags: command.ReadsSubscribers, Run: listChannels(pubsub.Shard),
			Syntax: "[pattern]", Summary: "Lists the shard channels that have subscribers."},
		{Name: "pubsub|numsub", Arity: -2, Flags: command.ReadsSubscribers, Run: countSubscribers(pubsub.Channel),
			Syntax: "[channel [channel ...]]", Summary: "Counts the subscribers of channels."},
		{Name: "pubsub|shardnumsub", Arity: -2, Flags: command.ReadsSubscribers, Run: countSubscribers(pubsub.Shard),
			Syntax: "[shardchannel [shardchannel ...]]", Summary: "Counts the subscribers of shard channels."},
		{Name: "pubsub|numpat", Arity: 2, Flags: command.ReadsSubscribers, Run: countPatterns,
			Summary: "Counts the patterns that have subscribers."},
		helpRow,

		{Name: subscribersName, Arity: -1, Flags: command.Internal | command.Write | command.NoData | command.NoScript, Since: since, Run: setSubscribers},
	}))
}

func ping(c *command.Call) {
	switch len(c.Args) {
	case 1:
		c.Reply.Status("PONG")
	case 2:
		echo(c)
	default:
		c.Fail(command.WrongArity(c.Spec.Name))
	}
}

func echo(c *command.Call) { c.Reply.Bulk(c.Args[1]) }

// selectDB changes only the call's view. Its caller carries the choice on.
func selectDB(c *command.Call) {
	c.Keys.DB = c.Database(c.Args[1])
	c.Reply.OK()
}

func unixTime(c *command.Call) {
	now := int64(c.UnixNow())
	c.Reply.Bulks([]string{strconv.FormatInt(now/1000, 10), strconv.FormatInt(now%1000*1000, 10)})
}
