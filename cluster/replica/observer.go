package replica

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Observer is how the server learns what concerns its clients. Its methods are called in
// log order with the replica locked. They may submit requests, but must not read or wait,
// and must copy the strings that they keep.
type Observer interface {
	KeyChanged(db int, key string, event keyspace.Event)
	FieldsExpired(count int)
	DatabaseReplaced(db int)
	// Publish and PublishShard return how many of this node's clients they reached.
	Publish(channel, message string) int
	PublishShard(channel, message string) int
	UsersChanged(*acl.Users)
	// MaxClients is for CONFIG GET.
	MaxClients() int
	// RanElsewhere reports a slow command that another node answers.
	RanElsewhere(from fsm.Hello, spec *command.Spec, args []string, took time.Duration)
	// Applied ends the events of one entry. Its requests are answered next.
	Applied(*fsm.Machine)
	// Woken ends a queued call of this node's, with a token, or 0 for none.
	Woken(serial ticket.Serial, token int64)
	// TicketsDropped says that this node's queued calls are gone, ungranted.
	TicketsDropped()
	// EntriesSkipped says that events have been missed: the node has installed a
	// snapshot, or has been without a leader for longer than the request timeout.
	EntriesSkipped()
}

// events passes on to the Observer what the state machine does for this node.
type events struct {
	Observer
	config  *Config
	marks   *marks
	entry   *applying
	granted func()
}

func (r *Replica) events() events {
	return events{r.config.Observer, &r.config, &r.marks, &r.entry, r.showGrants}
}

func (e events) KeyChanged(db int, key string, event keyspace.Event) {
	if !e.entry.isReplayed {
		e.config.Usage.Changed(keyspace.Name{DB: db, Key: key}, event, e.entry.time)
	}
	e.Observer.KeyChanged(db, key, event)
}

func (e events) DatabaseReplaced(db int) {
	for i := range limits.Databases {
		if i == db || db == keyspace.EveryDatabase {
			e.config.Usage.Reset(i, e.entry.time)
		}
	}
	e.Observer.DatabaseReplaced(db)
}

func (e events) Relay(channel, message string) { e.config.Relay(e.entry.term, channel, message) }

func (e events) Usage() state.Usage { return e.config.Usage }

func (e events) Discarded(values int, bytes int64) { e.config.Reclaimer.Discarded(values, bytes) }

func (e events) Marked(name string) { e.marks.wanted = append(e.marks.wanted, name) }

func (e events) Granted() { e.granted() }

func (e events) Woken(id ticket.ID, token int64) {
	if token != 0 { // its owner may renew through any node
		e.granted()
	}
	if id.Incarnation == e.config.Proposer.Incarnation() {
		e.config.Proposer.Woken()
		e.Observer.Woken(id.Serial, token)
	}
}

func (e events) TicketsDropped(incarnation ticket.Incarnation) {
	if incarnation == e.config.Proposer.Incarnation() {
		e.Observer.TicketsDropped()
	}
}

func (e events) AwaitFence(grants []lock.GrantID) {
	e.entry.fences++
	e.config.AwaitFence(fsm.NewFence(e.entry.index, e.entry.fences, grants))
	e.entry.since = time.Now()
}

// RanHeavy times the command along with the light ones before it. What a node replays is history.
func (e events) RanHeavy(from *fsm.Member, spec *command.Spec, args []string) {
	now := time.Now()
	if !e.entry.isReplayed {
		e.RanElsewhere(from.Hello, spec, args, now.Sub(e.entry.since))
	}
	e.entry.since = now
}

// LockChanged leaves out what a node replays.
func (e events) LockChanged(event lock.Event) {
	if e.entry.isReplayed {
		return
	}
	e.config.MeterLock(event)
	if grant := event.Grant; event.Kind == lock.Broken {
		e.config.Logger.Warn("a lock was broken", "lock", hclog.Quote(grant.Name), "token", grant.Token, "owner", hclog.Quote(grant.Owner),
			"user", hclog.Quote(event.Origin.User), "address", event.Origin.Address)
	}
}

func (e events) ScriptLogged(level int, message string) {
	levels := [...]hclog.Level{hclog.Trace, hclog.Debug, hclog.Info, hclog.Warn}
	e.config.Logger.Log(levels[level], "a script says", "message", hclog.Quote(message))
}

func (e events) Panicked(command, trace string) {
	e.config.Logger.Error("a command failed on a bug in Latchkey; please report it", "command", command, "trace", trace)
}
