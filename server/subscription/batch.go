package subscription

import (
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/server/auth"
	"github.com/latchkey-kv/latchkey/server/push"
)

// Login judges a client's rights as they stand. It must not wait.
type Login interface {
	Judge(spec *command.Spec, args []string) (*acl.Denial, command.Error)
	KeepsRights(auth.Listener) bool
}

// topics is what one connection listens to. The state machine changes it with the
// replica locked, while the connection's goroutine waits, so it has no socket.
type topics struct {
	hub     *push.Hub
	mailbox *push.Mailbox
	login   Login
	names   [pubsub.Kinds]map[string]struct{}
}

// IsSubscribed reports whether there is any subscription.
func (t *topics) IsSubscribed() bool { return t.mailbox.IsSubscribed() }

// Counts returns how many subscriptions there are of each kind.
func (t *topics) Counts() (counts [pubsub.Kinds]int) {
	for kind, names := range t.names {
		counts[kind] = len(names)
	}
	return counts
}

// ArePermitted reports whether a user may listen to all the topics.
func (t *topics) ArePermitted(user *acl.User) bool {
	for kind := range pubsub.Kinds {
		for name := range t.names[kind] {
			if !user.MayListen(name, kind == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}

func (t *topics) has(topic pubsub.Topic) bool {
	_, has := t.names[topic.Kind][topic.Name]
	return has
}

func (t *topics) add(topic pubsub.Topic, made deltas) {
	if t.has(topic) {
		return
	}
	if t.names[topic.Kind] == nil {
		t.names[topic.Kind] = map[string]struct{}{}
	}
	t.names[topic.Kind][topic.Name] = struct{}{}
	t.hub.Subscribe(t.mailbox, topic.Kind, topic.Name)
	made[topic]++
}

func (t *topics) remove(topic pubsub.Topic, made deltas) {
	if t.has(topic) {
		delete(t.names[topic.Kind], topic.Name)
		t.hub.Unsubscribe(t.mailbox, topic.Kind, topic.Name)
		made[topic]--
	}
}

// count is the number that an acknowledgement gives. Shard channels are counted apart.
func (t *topics) count(kind pubsub.Kind) int {
	if kind == pubsub.Shard {
		return len(t.names[kind])
	}
	return len(t.names[pubsub.Channel]) + len(t.names[pubsub.Pattern])
}

// change is one call of SUBSCRIBE, UNSUBSCRIBE or their kin.
type change struct {
	// args are copies. Those after the first are the names.
	args []string
	kind pubsub.Kind
	// subscribes is the command's row, or nil if it unsubscribes.
	subscribes *command.Spec
	// isQuiet leaves out the acknowledgements.
	isQuiet bool

	// The rest is set when the change is made. err is why it was refused, if it was.
	err    command.Error
	denial *acl.Denial
	// counts has the number in each acknowledgement, and posted is the mailbox's count afterwards.
	counts []int
	posted int64
}

func (c change) needsLeader() bool { return c.kind != pubsub.Channel || !namesSentinelChannels(c.args) }

// batch is changes that are made together.
type batch struct {
	*topics
	changes []change
	// refusal, if set, stops the changes that subscribe.
	refusal command.Error

	// made is what the changes did to the counts, and postedBefore is the mailbox's count before them.
	made         deltas
	postedBefore int64
}

// plan returns what the changes will do to the counts, if none is refused.
func (b *batch) plan() deltas {
	planned := deltas{}
	for _, c := range b.changes {
		for _, name := range c.args[1:] {
			topic := pubsub.Topic{Kind: c.kind, Name: name}
			switch _, isTouched := planned[topic]; {
			case c.subscribes != nil && !b.has(topic):
				planned[topic] = 1
			case c.subscribes == nil && b.has(topic):
				planned[topic] = -1
			case isTouched:
				planned[topic] = 0
			}
		}
	}
	return planned
}

// Register makes the changes just as the state machine has counted them.
func (b *batch) Register(*fsm.Step) { b.make() }

// make makes the changes, and records what their replies need.
func (b *batch) make() {
	b.made, b.postedBefore = deltas{}, b.mailbox.Posted()
	// This marks the login as revoked if it has lost a right. Once a forbidden channel is unsubscribed,
	// nothing else would show that the mailbox may have messages which the client must not get.
	b.login.KeepsRights(b.topics)
	for i := range b.changes {
		c, apply := &b.changes[i], b.remove
		if c.subscribes != nil {
			c.err, apply = b.refusal, b.add
		}
		if c.subscribes != nil && c.err == "" {
			// A replica that was behind may have let the command pass by a right that is gone.
			c.denial, c.err = b.login.Judge(c.subscribes, c.args)
		}
		if c.err != "" {
			continue
		}
		for _, name := range c.args[1:] {
			apply(pubsub.Topic{Kind: c.kind, Name: name}, b.made)
			c.counts = append(c.counts, b.count(c.kind))
		}
		if c.isQuiet {
			c.counts = nil
		} else if len(c.args) == 1 { // there was nothing to unsubscribe from
			c.counts = []int{b.count(c.kind)}
		}
		c.posted = b.mailbox.Posted()
	}
}
