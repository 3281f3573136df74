package command

import (
	"math"
	"slices"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
)

// subscribersName is what a node sends to say how many subscribers it has.
const subscribersName = "!subscribers"

func init() {
	const since = level.Level(level.SharedSubscribers)
	helpRow := HelpRow("pubsub")
	helpRow.Flags |= ReadsSubscribers // it is answered at the same levels as its siblings
	helpRow.Category = CategorySlow   // as in Redis, it is not in @pubsub
	register("pubsub", []Spec{
		{Name: "publish", Arity: 3, Flags: Write | NoData | Fast, Channels: OneChannel, Run: publish,
			Syntax: "channel message", Summary: "Sends a message to the subscribers on every node, and counts them."},
		{Name: "spublish", Arity: 3, Flags: Write | NoData | Fast, Channels: OneChannel, Run: spublish,
			Syntax: "shardchannel message", Summary: "Sends a message to those who used SSUBSCRIBE, and counts them."},

		{Name: "pubsub", Arity: -2, Since: since, Summary: "Looks at the subscriptions on all nodes."},
		{Name: "pubsub|channels", Arity: -2, Flags: ReadsSubscribers, Run: listChannels(pubsub.Channel),
			Syntax: "[pattern]", Summary: "Lists the channels that have subscribers."},
		{Name: "pubsub|shardchannels", Arity: -2, Flags: ReadsSubscribers, Run: listChannels(pubsub.Shard),
			Syntax: "[pattern]", Summary: "Lists the shard channels that have subscribers."},
		{Name: "pubsub|numsub", Arity: -2, Flags: ReadsSubscribers, Run: countSubscribers(pubsub.Channel),
			Syntax: "[channel [channel ...]]", Summary: "Counts the subscribers of channels."},
		{Name: "pubsub|shardnumsub", Arity: -2, Flags: ReadsSubscribers, Run: countSubscribers(pubsub.Shard),
			Syntax: "[shardchannel [shardchannel ...]]", Summary: "Counts the subscribers of shard channels."},
		{Name: "pubsub|numpat", Arity: 2, Flags: ReadsSubscribers, Run: countPatterns,
			Summary: "Counts the patterns that have subscribers."},
		helpRow,

		{Name: subscribersName, Arity: -1, Flags: Internal | Write | NoData | NoScript, Since: since, Run: setSubscribers},
	})
}

// Audience is the subscribers that PUBSUB reports on.
type Audience interface {
	// Names returns the names that have subscribers, in order, in a new slice.
	Names(pubsub.Kind) []string
	CountNames(pubsub.Kind) int
	CountSubscribers(kind pubsub.Kind, name string) int
}

func (c *Call) audience() Audience {
	if c.State.LocalAudience != nil {
		return c.State.LocalAudience
	}
	return c.State.Subscribers
}

// Announcement is the arguments of a command that sets how many subscribers its node
// has of some topics. It is safe to apply twice.
type Announcement []string

// Add returns the announcement with one more topic. The zero Announcement has none.
func (a Announcement) Add(topic pubsub.Topic, count int) Announcement {
	if len(a) == 0 {
		a = append(a, subscribersName)
	}
	return append(a, strconv.Itoa(int(topic.Kind)), topic.Name, strconv.Itoa(count))
}

func setSubscribers(c *Call) {
	for fields := range slices.Chunk(c.Args[1:], 3) {
		if len(fields) < 3 {
			c.Fail(ErrSyntax)
		}
		kind, count := c.integer(fields[0]), c.integer(fields[2])
		if kind < 0 || kind >= int64(pubsub.Kinds) || count < 0 || count >= math.MaxInt32 {
			c.Fail(ErrSyntax)
		}
		c.State.Subscribers.Set(c.Ticket.Incarnation, pubsub.Topic{Kind: pubsub.Kind(kind), Name: fields[1]}, int(count))
	}
}

func publish(c *Call) {
	c.replyReceivers(pubsub.Channel, c.State.Observer.Publish(c.Args[1], c.Args[2]))
}

func spublish(c *Call) {
	c.replyReceivers(pubsub.Shard, c.State.Observer.PublishShard(c.Args[1], c.Args[2]))
}

// replyReceivers counts those who get a message. At level 1 the state has no subscribers.
// A client is then told those of its own node, but a script, which could store that, is not.
func (c *Call) replyReceivers(kind pubsub.Kind, onThisNode int) {
	if c.Reply == nil {
		return
	}
	if !c.State.Level.Has(level.SharedSubscribers) && (c.parent == nil || c.IsQueued()) {
		c.Reply.Count(onThisNode)
		return
	}
	subscribers, channel := c.State.Subscribers, c.Args[1]
	receivers := subscribers.CountSubscribers(kind, channel)
	if kind == pubsub.Channel {
		byPattern, steps := subscribers.CountMatching(channel)
		receivers += byPattern
		c.spend(steps + visitSteps*subscribers.CountNames(pubsub.Pattern))
	}
	c.Reply.Count(receivers)
}

func listChannels(kind pubsub.Kind) func(*Call) {
	return func(c *Call) {
		if len(c.Args) > 3 {
			c.Failf("ERR unknown subcommand or wrong number of arguments for '%s'. Try PUBSUB HELP.", c.Args[1])
		}
		names := c.audience().Names(kind)
		c.spend(visitSteps * len(names))
		if len(c.Args) == 3 {
			pattern := c.pattern(c.Args[2])
			names = slices.DeleteFunc(names, func(name string) bool {
				c.spend(pattern.Steps(name))
				return !pattern.Match(name)
			})
		}
		c.Reply.Bulks(names)
	}
}

func countSubscribers(kind pubsub.Kind) func(*Call) {
	return func(c *Call) {
		names := c.Args[2:]
		c.spend(visitSteps * len(names))
		c.Reply.Array(2 * len(names))
		for _, name := range names {
			c.Reply.Bulk(name)
			c.Reply.Count(c.audience().CountSubscribers(kind, name))
		}
	}
}

func countPatterns(c *Call) { c.Reply.Count(c.audience().CountNames(pubsub.Pattern)) }
