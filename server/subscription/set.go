// Package subscription has SUBSCRIBE and its kin. It keeps each connection's subscriptions
// in the node's hub, and their counts in the state machine.
//
// A subscription begins or ends just as the entry that counts it is applied. So the count of a
// PUBLISH is of the clients that get its message.
package subscription

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/pipeline"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/socket"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// Rows returns the commands. A subscription begins in a log entry of its own, so within a transaction
// it would miss what is published between the two entries, and is refused.
func Rows() []local.Row[*Set] {
	const flags = command.WhileSubscribed
	return local.Family("pubsub", local.JoinsRun|local.Gathered, []local.Row[*Set]{
		{Spec: command.Spec{Name: "subscribe", Arity: -2, Flags: flags, Channels: command.AllChannels, Syntax: "channel [channel ...]",
			Summary: "Listens to channels."}, Handle: subscribeTo(pubsub.Channel), Traits: local.NotInTransaction, LeaderlessIf: namesSentinelChannels},
		{Spec: command.Spec{Name: "psubscribe", Arity: -2, Flags: flags, Channels: command.AllPatterns, Syntax: "pattern [pattern ...]",
			Summary: "Listens to the channels that match patterns."}, Handle: subscribeTo(pubsub.Pattern), Traits: local.NotInTransaction},
		{Spec: command.Spec{Name: "ssubscribe", Arity: -2, Flags: flags, Routed: command.EveryArg, Channels: command.AllChannels, Syntax: "shardchannel [shardchannel ...]",
			Summary: "Listens to the channels of SPUBLISH."}, Handle: subscribeTo(pubsub.Shard), Traits: local.NotInTransaction},
		{Spec: command.Spec{Name: "unsubscribe", Arity: -1, Flags: flags, Syntax: "[channel [channel ...]]",
			Summary: "Stops listening to some channels, or to all."}, Handle: unsubscribeFrom(pubsub.Channel), LeaderlessIf: namesSentinelChannels},
		{Spec: command.Spec{Name: "punsubscribe", Arity: -1, Flags: flags, Syntax: "[pattern [pattern ...]]",
			Summary: "Stops listening to some patterns, or to all."}, Handle: unsubscribeFrom(pubsub.Pattern)},
		{Spec: command.Spec{Name: "sunsubscribe", Arity: -1, Flags: flags, Syntax: "[shardchannel [shardchannel ...]]",
			Summary: "Stops listening to some channels of SPUBLISH, or to all."}, Handle: unsubscribeFrom(pubsub.Shard)},
	})
}

// commandPrefix is what comes before "subscribe" in the names of each kind.
var commandPrefix = [pubsub.Kinds]string{pubsub.Pattern: "p", pubsub.Shard: "s"}

// sentinelChannels are those to which the clients of a Sentinel subscribe. They need no leader,
// since those clients subscribe on nodes that have none too, and some never look at the reply.
var sentinelChannels = strings.Fields(`+switch-master +sdown -sdown +odown -odown +sentinel +slave +reboot
	+slave-reconf-done +replica-reconf-done`)

func namesSentinelChannels(args []string) bool {
	return !slices.ContainsFunc(args[1:], func(name string) bool { return !slices.Contains(sentinelChannels, name) })
}

// Shared is what the subscriptions of a node have in common.
type Shared struct {
	Hub       *push.Hub
	Announcer *Announcer
	Settings  *settings.Live
}

// Set is one connection's subscriptions. Only that connection's goroutine may use it.
type Set struct {
	topics
	shared   Shared
	conn     *socket.Conn
	pipeline *pipeline.Pipeline
	recorder *stats.Recorder

	// gathered is the changes that the client has pipelined. They share one entry of the log.
	gathered      []change
	gatheredBytes int
}

// NewSet returns the Set of a new connection.
func NewSet(shared Shared, conn *socket.Conn, p *pipeline.Pipeline, login Login, recorder *stats.Recorder) *Set {
	return &Set{topics: topics{hub: shared.Hub, mailbox: conn.Mailbox, login: login}, shared: shared, conn: conn, pipeline: p, recorder: recorder}
}

func subscribeTo(kind pubsub.Kind) local.Handler[*Set] {
	return func(s *Set, args []string) command.Error {
		isTooLong := func(pattern string) bool { return len(pattern) > limits.PatternBytes }
		if kind == pubsub.Pattern && slices.ContainsFunc(args[1:], isTooLong) { // it would be too slow to match
			return command.Errorf("ERR the pattern exceeds the limit of %d bytes", limits.PatternBytes)
		}
		s.gather(change{args: args, kind: kind, subscribes: s.shared.Announcer.table.Named(args[0])})
		return ""
	}
}

func unsubscribeFrom(kind pubsub.Kind) local.Handler[*Set] {
	return func(s *Set, args []string) command.Error {
		if len(args) == 1 {
			s.Finish()
			args = append(args, slices.Sorted(maps.Keys(s.names[kind]))...)
		}
		s.gather(change{args: args, kind: kind})
		return ""
	}
}

// Clear ends all subscriptions with no reply, and waits until they are not counted.
func (s *Set) Clear() {
	for kind, names := range s.names {
		args := slices.AppendSeq([]string{"unsubscribe"}, maps.Keys(names))
		s.gather(change{args: args, kind: pubsub.Kind(kind), isQuiet: true})
	}
	s.Finish()
}

// Close ends all subscriptions, and does not wait.
func (s *Set) Close() {
	if !s.IsSubscribed() {
		return
	}
	made := deltas{}
	for kind := range pubsub.Kinds {
		for name := range s.names[kind] {
			s.remove(pubsub.Topic{Kind: kind, Name: name}, made)
		}
	}
	s.shared.Announcer.adjust(made)
}

// AreCounted reports whether the state machine counts subscribers, which at level 1 it does
// not. If the replica may only be behind, as it is after a start, it first catches up.
func (s *Set) AreCounted() bool {
	a := s.shared.Announcer
	if a.isOn.Load() {
		return true
	}
	return a.Node.Status().Level.Has(level.SharedSubscribers) && (s.pipeline.CatchUp() != nil || a.isOn.Load())
}

func (s *Set) gather(c change) {
	s.pipeline.Execute()
	c.args = slices.Clone(c.args)
	for i, arg := range c.args {
		c.args[i] = strings.Clone(arg)
		s.gatheredBytes += len(arg)
	}
	s.gathered = append(s.gathered, c)
	if s.gatheredBytes >= pipeline.RunBytes || len(s.gathered) >= pipeline.RunSteps {
		s.Finish()
	}
}

// HasGathered reports whether Finish has anything to do.
func (s *Set) HasGathered() bool { return len(s.gathered) > 0 }

// Finish makes and answers the changes that have been gathered. It must come before any later reply.
func (s *Set) Finish() {
	if !s.HasGathered() {
		return
	}
	a, b := s.shared.Announcer, &batch{topics: &s.topics, changes: s.gathered, refusal: local.ErrorOf(s.pipeline.Failure())}
	s.gathered, s.gatheredBytes = nil, 0
	planned := b.plan()
	needsLeader := len(planned) > 0 && slices.ContainsFunc(b.changes, change.needsLeader)
	subscribes := slices.ContainsFunc(b.changes, func(c change) bool { return c.subscribes != nil })
	if needsLeader && subscribes && !a.isOn.Load() {
		// A replica that is behind would deliver what was published before the call.
		b.refusal = local.ErrorOf(s.pipeline.CatchUp())
	}
	var err error
	if needsLeader && b.refusal == "" && a.isOn.Load() {
		err = s.makeThroughLog(b, planned)
	} else {
		b.make()
	}
	a.adjust(b.made)
	s.closeMoved(b)
	s.answer(b)
	if err != nil {
		s.pipeline.FailWhatFollows()
	}
	s.conn.FlushIfLarge()
}

// closeMoved is for a slot that was frozen after SSUBSCRIBE was routed, and before it subscribed.
// The freeze has then not closed this connection.
func (s *Set) closeMoved(b *batch) {
	shards := s.shared.Settings.Shards()
	hasLeft := func(name string) bool { return !shards.Serves(slot.Of(name)) }
	if shards != nil && slices.ContainsFunc(b.changes, func(c change) bool {
		return c.kind == pubsub.Shard && c.subscribes != nil && slices.ContainsFunc(c.args[1:], hasLeft)
	}) {
		s.shared.Hub.CloseSome(pubsub.Shard, hasLeft)
	}
}

// makeThroughLog has the state machine make the changes as it counts them. Without a leader a
// client can still unsubscribe. It leaves in b.made what the Announcer has yet to be told.
func (s *Set) makeThroughLog(b *batch, planned deltas) error {
	a, room := s.shared.Announcer, s.shared.Settings.SmallestMemory().Topics()
	isSubmitted, done := false, make(chan error, 1)
	err := s.pipeline.WaitForCluster(func(timeout time.Duration) error {
		isSubmitted = a.announce(planned, room, func(request *fsm.Request) {
			request.Registrar = b
			a.Node.Submit(timeout, nil, request, func(err error) { done <- err })
		})
		if !isSubmitted {
			return nil
		}
		return <-done
	})
	switch {
	case err != nil:
		b.refusal = local.ErrorOf(cluster.ErrTryAgain)
		b.make()
	case !isSubmitted:
		b.refusal = command.Errorf("ERR the channels and patterns of this node's subscribers exceed the limit of %d bytes", room)
		b.make()
	}
	if isSubmitted {
		// The plan has been announced, so only the difference from it remains. After an
		// error the log may lack the plan, so even a topic with no difference is announced again.
		for topic, delta := range planned {
			b.made[topic] -= delta
			if b.made[topic] == 0 && err == nil {
				delete(b.made, topic)
			}
		}
	}
	return err
}

// answer writes the replies to changes that have been made, each after the messages that came before it.
func (s *Set) answer(b *batch) {
	s.conn.DeliverUpTo(b.postedBefore)
	for _, c := range b.changes {
		if c.denial != nil {
			s.recorder.Denied(c.denial, "toplevel", 1)
		}
		if c.err != "" {
			s.recorder.Commands[c.subscribes.Name].Failed.Add(1)
			s.pipeline.WriteError(c.err)
			continue
		}
		verb := "subscribe"
		if c.subscribes == nil {
			verb = "unsubscribe"
			s.conn.DeliverUpTo(c.posted) // after the last acknowledgement they would pass for replies
		}
		for i, count := range c.counts {
			s.conn.Push(func(w *resp.Writer) {
				w.Push(3)
				w.Bulk(commandPrefix[c.kind] + verb)
				w.BulkOrNull(c.args[min(i+1, len(c.args)-1)], len(c.args) > 1)
				w.Count(count)
			})
		}
	}
}
