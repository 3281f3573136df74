package server

import (
	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Observer returns what the node must tell of its replica's doings.
func (s *Server) Observer() cluster.Observer { return observer{s} }

type observer struct{ s *Server }

func (o observer) KeyChanged(db int, key string, event keyspace.Event) {
	if event == keyspace.Expired {
		o.s.stats.ExpiredKeys.Add(1)
	}
	o.s.waits.keyChanged(db, key)
	o.s.tracker.Changed(key)
}

func (o observer) DatabaseReplaced(db int) {
	o.s.waits.databaseReplaced(db)
	o.s.tracker.InvalidateAll()
}

func (o observer) Publish(channel, message string) int { return o.s.hub.Publish(channel, message) }

func (o observer) PublishShard(channel, message string) int {
	return o.s.hub.PublishShard(channel, message)
}

func (o observer) UsersChanged(users *acl.Users) { o.s.takeUsers(users) }

func (o observer) Applied(m *fsm.Machine) {
	if settings := &m.State().Settings; !settings.Is(o.s.settings.Load()) {
		o.s.settings.Store(new(*settings))
		o.s.pool.SetLimit(settings.MaxClientBytes(o.s.config.Memory))
	}
	o.s.takeMemoryLimits(m.State())
	o.s.takeUsers(m.State().Users) // a snapshot may have brought them
	o.s.announcer.follow(m.Level())
	o.s.tracker.Flush()
	o.s.waits.serve(m)
}

func (o observer) Woken(serial ticket.Serial, token int64) { o.s.waits.woken(serial, token) }

func (o observer) TicketsDropped() {
	o.s.waits.failQueued(cluster.ErrTryAgain)
	o.s.announcer.repeatAll()
}

func (o observer) EntriesSkipped() {
	o.s.waits.failQueued(cluster.ErrUncertain)
	o.s.waits.retryAll()
	o.s.tracker.InvalidateAll()
	o.s.hub.CloseAll()
}

func (o observer) MasterChanged(from, to string) { o.s.announceMaster(from, to) }

func (o observer) CutOff() { o.s.dismissDependents() }

func (o observer) Listening() bool {
	return !o.s.hub.IsEmpty() || !o.s.tracker.IsEmpty() || o.s.waits.count.Load() > 0
}
