package connection

import (
	"math"
	"slices"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/state"
)

// subscribersName is what a node sends to say how many subscribers it has.
const subscribersName = "!subscribers"

func audience(c *command.Call) state.Audience {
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

func setSubscribers(c *command.Call) {
	for fields := range slices.Chunk(c.Args[1:], 3) {
		if len(fields) < 3 {
			c.Fail(command.ErrSyntax)
		}
		kind, count := c.Integer(fields[0]), c.Integer(fields[2])
		if kind < 0 || kind >= int64(pubsub.Kinds) || count < 0 || count >= math.MaxInt32 {
			c.Fail(command.ErrSyntax)
		}
		c.State.Subscribers.Set(c.Ticket.Incarnation, pubsub.Topic{Kind: pubsub.Kind(kind), Name: fields[1]}, int(count))
	}
}

func publish(c *command.Call) {
	replyReceivers(c, pubsub.Channel, c.State.Publish(c.Args[1], c.Args[2]))
}

func spublish(c *command.Call) {
	replyReceivers(c, pubsub.Shard, c.State.Observer.PublishShard(c.Args[1], c.Args[2]))
}

// replyReceivers counts those who get a message. At level 1 the state has no subscribers.
// A client is then told those of its own node, but a script, which could store that, is not.
func replyReceivers(c *command.Call, kind pubsub.Kind, onThisNode int) {
	if c.Reply == nil {
		return
	}
	if !c.State.Level.Has(level.SharedSubscribers) && (c.Parent == nil || c.IsQueued()) {
		c.Reply.Count(onThisNode)
		return
	}
	subscribers, channel := c.State.Subscribers, c.Args[1]
	receivers := subscribers.CountSubscribers(kind, channel)
	if kind == pubsub.Channel {
		byPattern, steps := subscribers.CountMatching(channel)
		receivers += byPattern
		c.Spend(steps + command.VisitSteps*subscribers.CountNames(pubsub.Pattern))
	}
	c.Reply.Count(receivers)
}

func listChannels(kind pubsub.Kind) func(*command.Call) {
	return func(c *command.Call) {
		if len(c.Args) > 3 {
			c.FailSubcommand()
		}
		names := audience(c).Names(kind)
		c.Spend(command.VisitSteps * len(names))
		if len(c.Args) == 3 {
			pattern := c.Pattern(c.Args[2])
			names = slices.DeleteFunc(names, func(name string) bool {
				c.Spend(pattern.Steps(name))
				return !pattern.Match(name)
			})
		}
		c.Reply.Bulks(names)
	}
}

func countSubscribers(kind pubsub.Kind) func(*command.Call) {
	return func(c *command.Call) {
		names := c.Args[2:]
		c.Spend(command.VisitSteps * len(names))
		c.Reply.Array(2 * len(names))
		for _, name := range names {
			c.Reply.Bulk(name)
			c.Reply.Count(audience(c).CountSubscribers(kind, name))
		}
	}
}

func countPatterns(c *command.Call) { c.Reply.Count(audience(c).CountNames(pubsub.Pattern)) }
