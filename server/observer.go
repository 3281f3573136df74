package server

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Observer returns what the node must tell of each change in its replica.
func (s *Server) Observer() cluster.Observer { return observer{s} }

type observer struct{ s *Server }

func (o observer) KeyChanged(db int, key string, event keyspace.Event) {
	switch event {
	case keyspace.Expired:
		o.s.stats.ExpiredKeys.Add(1)
	case keyspace.Evicted:
		o.s.stats.EvictedKeys.Add(1)
	}
	o.s.waits.KeyChanged(db, key)
	o.s.tracker.Changed(key)
}

func (o observer) FieldsExpired(count int) { o.s.stats.ExpiredFields.Add(int64(count)) }

func (o observer) DatabaseReplaced(db int) {
	o.s.waits.DatabaseReplaced(db)
	o.s.tracker.InvalidateAll()
}

func (o observer) Publish(channel, message string) int { return o.s.hub.Publish(channel, message) }

func (o observer) PublishShard(channel, message string) int {
	return o.s.hub.PublishShard(channel, message)
}

func (o observer) UsersChanged(users *acl.Users) { o.s.users.Follow(users) }

func (o observer) MaxClients() int { return o.s.MaxClients() }

func (o observer) RanElsewhere(from fsm.Hello, spec *command.Spec, args []string, took time.Duration) {
	o.s.stats.RanElsewhere(from, fsm.Call{Spec: spec, Args: args, Took: took}, o.s.settings.Get())
}

func (o observer) Applied(m *fsm.Machine) {
	shards := o.s.settings.Shards()
	o.s.settings.Follow(m.State())
	o.s.followMoves(shards, m.State().Shards)
	o.s.users.Follow(m.State().Users) // a snapshot may have brought them
	o.s.announcer.Follow(m.Level())
	o.s.tracker.MaxKeys.Store(m.State().Settings.TrackedKeys)
	o.s.tracker.Flush()
	o.s.waits.Serve(m)
}

func (o observer) Woken(serial ticket.Serial, token int64) { o.s.waits.Woken(serial, token) }

func (o observer) TicketsDropped() {
	o.s.waits.FailQueued(cluster.ErrTryAgain)
	o.s.announcer.RepeatAll()
}

func (o observer) EntriesSkipped() {
	o.s.waits.FailQueued(cluster.ErrUncertain)
	o.s.waits.RetryAll()
	o.s.tracker.InvalidateAll()
	o.s.hub.CloseAll()
}

func (o observer) MasterChanged(from, to string) { o.s.masterNames.AnnounceMaster(&o.s.hub, from, to) }

// CutOff sends away the clients that need a leader. Most libraries look for another node
// only when a connection closes.
func (o observer) CutOff() {
	o.s.tracker.InvalidateAll()
	for _, c := range o.s.clients.All() {
		if c.Socket.NeedsLeader.Load() {
			c.Socket.Dismiss()
		}
	}
}

func (o observer) Listening() bool {
	return !o.s.hub.IsEmpty() || !o.s.tracker.IsEmpty() || o.s.waits.Len() > 0
}
