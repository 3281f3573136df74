package state

import (
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Observer is how a node learns what its replica is doing, under the rules of
// keyspace.Observer.
type Observer interface {
	keyspace.Observer

	// PublishShard is Publish for the channels of SSUBSCRIBE.
	PublishShard(channel, message string) int
	// Relay is told of each message of PUBLISH on a shard, which the other shards are to get too.
	Relay(channel, message string)
	// Woken ends the wait of a queued call, of any node, with the token that it
	// was granted, with 0 if it gets none, or with lock.Displaced.
	Woken(id ticket.ID, token int64)
	// LockChanged reports the start or the end of a grant.
	LockChanged(lock.Event)
	// ScriptLogged passes on a message of redis.log, from a script that this node
	// answers. Its level is from 0 to 3. Reads may call it side by side.
	ScriptLogged(level int, message string)
	// UsersChanged comes before any message that the old users must not get.
	UsersChanged(*acl.Users)
	// MaxClients returns how many clients this node takes. Only reads call it.
	MaxClients() int
	// Usage returns what this node knows of how keys are used.
	Usage() Usage
	// Marked asks the node to keep its state as this entry leaves it.
	Marked(name string)
	// AwaitFence is the one method that waits. A script has ended these grants, and
	// nobody may learn of that before the method returns. See fsm.Fence.
	AwaitFence([]lock.GrantID)
	// Panicked reports a bug in a handler. Reads may call it side by side.
	Panicked(command, trace string)
}

// NoObserver ignores everything. Embed it to observe only some things.
type NoObserver struct{}

// KeyChanged does nothing.
func (NoObserver) KeyChanged(int, string, keyspace.Event) {}

// FieldsExpired does nothing.
func (NoObserver) FieldsExpired(int) {}

// DatabaseReplaced does nothing.
func (NoObserver) DatabaseReplaced(int) {}

// Publish reaches nobody.
func (NoObserver) Publish(string, string) int { return 0 }

// PublishShard reaches nobody.
func (NoObserver) PublishShard(string, string) int { return 0 }

// Relay does nothing.
func (NoObserver) Relay(string, string) {}

// Discarded does nothing.
func (NoObserver) Discarded(int, int64) {}

// Woken does nothing.
func (NoObserver) Woken(ticket.ID, int64) {}

// LockChanged does nothing.
func (NoObserver) LockChanged(lock.Event) {}

// ScriptLogged does nothing.
func (NoObserver) ScriptLogged(int, string) {}

// UsersChanged does nothing.
func (NoObserver) UsersChanged(*acl.Users) {}

// MaxClients returns the most that any node takes.
func (NoObserver) MaxClients() int { return limits.Connections }

// Usage knows nothing.
func (NoObserver) Usage() Usage { return noUsage{} }

// Marked does nothing.
func (NoObserver) Marked(string) {}

// AwaitFence does not wait.
func (NoObserver) AwaitFence([]lock.GrantID) {}

// Panicked does nothing.
func (NoObserver) Panicked(string, string) {}

// Audience is the subscribers that PUBSUB reports on.
type Audience interface {
	// Names returns the names that have subscribers, in order, in a new slice.
	Names(pubsub.Kind) []string
	CountNames(pubsub.Kind) int
	CountSubscribers(kind pubsub.Kind, name string) int
}
