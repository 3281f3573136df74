package server

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	const traits = whileSubscribed | notInTransaction | joinsRun | gathered
	register("pubsub", []row{
		{command.Spec{Name: "subscribe", Arity: -2, Channels: command.AllChannels, Syntax: "channel [channel ...]",
			Summary: "Listens to channels."}, subscribeTo(pubsub.Channel), traits},
		{command.Spec{Name: "psubscribe", Arity: -2, Channels: command.AllPatterns, Syntax: "pattern [pattern ...]",
			Summary: "Listens to the channels that match patterns."}, subscribeTo(pubsub.Pattern), traits},
		{command.Spec{Name: "ssubscribe", Arity: -2, Channels: command.AllChannels, Syntax: "shardchannel [shardchannel ...]",
			Summary: "Listens to the channels of SPUBLISH."}, subscribeTo(pubsub.Shard), traits},
		{command.Spec{Name: "unsubscribe", Arity: -1, Syntax: "[channel [channel ...]]",
			Summary: "Stops listening to some channels, or to all."}, unsubscribeFrom(pubsub.Channel), traits},
		{command.Spec{Name: "punsubscribe", Arity: -1, Syntax: "[pattern [pattern ...]]",
			Summary: "Stops listening to some patterns, or to all."}, unsubscribeFrom(pubsub.Pattern), traits},
		{command.Spec{Name: "sunsubscribe", Arity: -1, Syntax: "[shardchannel [shardchannel ...]]",
			Summary: "Stops listening to some channels of SPUBLISH, or to all."}, unsubscribeFrom(pubsub.Shard), traits},
	})
}

// commandPrefix is what comes before "subscribe" in the names of each kind.
var commandPrefix = [pubsub.Kinds]string{pubsub.Pattern: "p", pubsub.Shard: "s"}

// sentinelChannels are those to which the clients of a Sentinel subscribe.
var sentinelChannels = strings.Fields(`+switch-master +sdown -sdown +odown -odown +sentinel +slave +reboot
	+slave-reconf-done +replica-reconf-done`)

// subscriptionChange is one call of SUBSCRIBE, UNSUBSCRIBE or their kin.
type subscriptionChange struct {
	// args are copies. Those after the first are the names.
	args       []string
	kind       pubsub.Kind
	subscribes bool
	// isQuiet leaves out the acknowledgements.
	isQuiet bool
}

// gathering is the changes that a client has pipelined. They share one entry of the log.
type gathering struct {
	changes []subscriptionChange
	bytes   int
}

func subscribeTo(kind pubsub.Kind) handler {
	return func(c *conn, args []string) command.Error {
		for _, name := range args[1:] {
			if err := checkPattern(name); kind == pubsub.Pattern && err != "" {
				return err
			}
		}
		c.gather(subscriptionChange{args: args, kind: kind, subscribes: true})
		return ""
	}
}

func unsubscribeFrom(kind pubsub.Kind) handler {
	return func(c *conn, args []string) command.Error {
		if len(args) == 1 {
			c.changeSubscriptions()
			args = append(args, slices.Sorted(maps.Keys(c.subscriptions[kind]))...)
		}
		c.gather(subscriptionChange{args: args, kind: kind})
		return ""
	}
}

// unsubscribeQuietly ends all subscriptions, and waits until they are not counted.
func (c *conn) unsubscribeQuietly() {
	for kind, names := range c.subscriptions {
		args := slices.AppendSeq([]string{"unsubscribe"}, maps.Keys(names))
		c.gather(subscriptionChange{args: args, kind: pubsub.Kind(kind), isQuiet: true})
	}
	c.changeSubscriptions()
}

// endSubscriptions ends them all, and does not wait.
func (c *conn) endSubscriptions() {
	if !c.mailbox.IsSubscribed() {
		return
	}
	made := deltas{}
	for kind := range pubsub.Kinds {
		for name := range c.subscriptions[kind] {
			c.unsubscribe(pubsub.Topic{Kind: kind, Name: name}, made)
		}
	}
	c.server.announcer.adjust(made)
}

func (c *conn) gather(change subscriptionChange) {
	if len(c.run.Steps) > 0 {
		c.execute()
	}
	g := &c.gathering
	change.args = slices.Clone(change.args)
	for i, arg := range change.args {
		change.args[i] = strings.Clone(arg)
		g.bytes += len(arg)
	}
	g.changes = append(g.changes, change)
	if g.bytes >= runBytes || len(g.changes) >= runSteps {
		c.changeSubscriptions()
	}
}

// changeSubscriptions makes and answers the changes that have been gathered. It must
// come before any later reply.
func (c *conn) changeSubscriptions() {
	changes, a := c.gathering.changes, &c.server.announcer
	if len(changes) == 0 {
		return
	}
	c.gathering = gathering{}
	defer c.flushIfLarge()
	planned := c.plan(changes)
	refusal := errorOf(c.run.failure)
	needsLeader := len(planned) > 0 && slices.ContainsFunc(changes, subscriptionChange.needsLeader)
	subscribes := slices.ContainsFunc(changes, func(change subscriptionChange) bool { return change.subscribes })
	if needsLeader && subscribes && !a.isOn.Load() {
		// A replica that is behind would deliver what was published before the call.
		refusal = c.confirm()
	}
	if needsLeader && refusal == "" && a.isOn.Load() {
		c.changeThroughLog(changes, planned)
	} else {
		a.adjust(c.makeChanges(changes, refusal))
	}
}

// changeThroughLog makes changes just as the state machine counts them, so that the
// count of a PUBLISH is of those who get its message. Without a leader a client can
// still unsubscribe.
func (c *conn) changeThroughLog(changes []subscriptionChange, planned deltas) {
	s, isSubmitted := c.server, false
	room := limits.Memory(s.smallestMemory.Load()).Topics()
	var made deltas
	err := c.waitForCluster(func(timeout time.Duration) error {
		s.announcer.announce(planned, room, func(announcement connection.Announcement) {
			request := s.requestFor(announcement)
			request.AfterStep = func(*fsm.Step, int) { made = c.makeChanges(changes, "") }
			s.node.SubmitWithin(timeout, nil, request, c.run.onResult)
			isSubmitted = true
		})
		if !isSubmitted {
			return nil
		}
		return <-c.run.done
	})
	switch {
	case err != nil:
		made = c.makeChanges(changes, errorOf(cluster.ErrTryAgain))
		defer c.failWhatFollows()
	case !isSubmitted:
		made = c.makeChanges(changes, command.Errorf("ERR the channels and patterns of this node's subscribers exceed the limit of %d bytes", room))
	}
	if isSubmitted {
		// What was announced, or may have been, is put right.
		for topic, delta := range planned {
			made[topic] -= delta
			if made[topic] == 0 && err == nil {
				delete(made, topic)
			}
		}
	}
	s.announcer.adjust(made)
}

// needsLeader is false for a Sentinel's channels. Its clients subscribe to them on nodes
// that have no leader too, and some never look at the reply.
func (change subscriptionChange) needsLeader() bool {
	return change.kind != pubsub.Channel || !areSentinelChannels(change.args[1:])
}

func areSentinelChannels(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(sentinelChannels, name) })
}

// plan returns what the changes will do to the counts, if none is refused.
func (c *conn) plan(changes []subscriptionChange) deltas {
	planned := deltas{}
	for _, change := range changes {
		for _, name := range change.args[1:] {
			topic := pubsub.Topic{Kind: change.kind, Name: name}
			_, has := c.subscriptions[change.kind][name]
			switch _, isTouched := planned[topic]; {
			case change.subscribes && !has:
				planned[topic] = 1
			case !change.subscribes && has:
				planned[topic] = -1
			case isTouched:
				planned[topic] = 0
			}
		}
	}
	return planned
}

// makeChanges answers the changes, and returns what they did to the counts. A refusal
// stops those that subscribe. It never waits, since the state machine may be calling.
func (c *conn) makeChanges(changes []subscriptionChange, refusal command.Error) deltas {
	made := deltas{}
	c.collectMessages()
	for _, change := range changes {
		if change.subscribes {
			c.addSubscriptions(change, refusal, made)
		} else {
			c.removeSubscriptions(change, made)
		}
	}
	return made
}

func (c *conn) addSubscriptions(change subscriptionChange, refusal command.Error, made deltas) {
	spec := c.server.table.Named(change.args[0])
	if err := cmp.Or(refusal, c.judgeAgain(spec, change.args)); err != "" {
		start := c.reply.Len()
		c.reply.Error(string(err))
		c.server.stats.Replied(c.reply.Bytes()[start:])
		c.server.stats.Commands[spec.Name].Failed.Add(1)
		return
	}
	for _, name := range change.args[1:] {
		c.subscribe(pubsub.Topic{Kind: change.kind, Name: name}, made)
		c.acknowledge(change.kind, "subscribe", name, true)
	}
}

// judgeAgain is needed because a replica that was behind may have let a right pass that is gone.
func (c *conn) judgeAgain(spec *command.Spec, args []string) command.Error {
	user := c.user()
	if user == nil {
		return command.ErrNoAuth
	}
	if denial := c.server.table.Judge(user, spec, args); denial != nil {
		c.logDenial(denial, "toplevel")
		return command.Errorf("NOPERM %v", denial)
	}
	return ""
}

func (c *conn) removeSubscriptions(change subscriptionChange, made deltas) {
	names := change.args[1:]
	if len(names) == 0 && !change.isQuiet {
		c.acknowledge(change.kind, "unsubscribe", "", false)
	}
	for _, name := range names {
		c.unsubscribe(pubsub.Topic{Kind: change.kind, Name: name}, made)
		c.collectMessages() // after the last acknowledgement they would pass for replies
		if !change.isQuiet {
			c.acknowledge(change.kind, "unsubscribe", name, true)
		}
	}
}

func (c *conn) subscribe(topic pubsub.Topic, made deltas) {
	if _, already := c.subscriptions[topic.Kind][topic.Name]; already {
		return
	}
	if c.subscriptions[topic.Kind] == nil {
		c.subscriptions[topic.Kind] = map[string]struct{}{}
	}
	c.subscriptions[topic.Kind][topic.Name] = struct{}{}
	c.server.hub.Subscribe(c.mailbox, topic.Kind, topic.Name)
	made[topic]++
}

func (c *conn) unsubscribe(topic pubsub.Topic, made deltas) {
	if _, has := c.subscriptions[topic.Kind][topic.Name]; has {
		delete(c.subscriptions[topic.Kind], topic.Name)
		c.server.hub.Unsubscribe(c.mailbox, topic.Kind, topic.Name)
		made[topic]--
	}
}

// acknowledge reports a change, and how many subscriptions there are now. Shard
// channels are counted apart.
func (c *conn) acknowledge(kind pubsub.Kind, verb, name string, named bool) {
	c.dropSilenced()
	c.reply.Push(3)
	c.reply.Bulk(commandPrefix[kind] + verb)
	c.reply.BulkOrNull(name, named)
	if kind == pubsub.Shard {
		c.reply.Count(len(c.subscriptions[kind]))
	} else {
		c.reply.Count(len(c.subscriptions[pubsub.Channel]) + len(c.subscriptions[pubsub.Pattern]))
	}
	c.audible = c.reply.Len()
}

// atThisLevel returns the row by which a command is answered. At level 1 the state machine
// knows no subscribers, so PUBSUB goes by this node's own.
func (c *conn) atThisLevel(spec *command.Spec) *command.Spec {
	s := c.server
	if s.announcer.isOn.Load() || spec == nil || !strings.HasPrefix(spec.Name, "pubsub|") {
		return spec
	}
	// The replica may only be behind, as it is after a start.
	if s.node.Status().Level.Has(level.SharedSubscribers) && (c.confirm() != "" || s.announcer.isOn.Load()) {
		return spec
	}
	local := *spec
	local.Flags |= command.Stateless
	return &local
}
