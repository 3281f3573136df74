// Package master keeps the master: the node to which Sentinel clients are sent.
//
// Every node takes writes, so the master need not be the leader. When it changes, go-redis
// closes its connections to the old one and resends what was in flight on them. So it
// changes only once the old one owes no reply to a command that may be applied, which is
// so in three cases:
//
//   - It has said so, after it has drained its clients.
//   - Its process has ended.
//   - The leader has not heard from it for its cut-off time and dismissalTime. By then it
//     has found itself cut off, failed every request and closed its clients' connections.
package master

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// dismissalTime is allowed for a node that is cut off to tell its clients, and for them to listen.
const dismissalTime = time.Second

// Members is what a node knows of the others. See members.View.
type Members interface {
	Links() map[string]*peer.Link
	Locate(id string) peer.Location
}

// Config is what a Tracker needs of its node.
type Config struct {
	// Self is the appointment that this node would have, but for its incarnation.
	Self        fsm.Appointment
	Incarnation func() ticket.Incarnation
	Members     Members
	Route       func() (peer.Route, bool)
	IsCutOff    func() bool
	// Changed is told when clients are to move between two addresses.
	Changed              func(from, to string)
	Dial, DialClientPort peer.DialFunc
}

// Tracker is what one node knows of the master, and does as the master.
type Tracker struct {
	config Config
	// current is the replica's. It is kept here so that to read it waits for no entry.
	current atomic.Pointer[fsm.Master]
	// retiring is set once this node has begun to stop.
	retiring atomic.Bool
	// probedOn is the channel of the leader's last probe.
	probedOn atomic.Pointer[peer.Channel]
	leader   atomic.Pointer[leaderSighting]
	// stuck is how long this node has been cut off although it hears a leader.
	stuck time.Duration

	// lastRun is the last answer to identifyRun.
	lastRun  atomic.Pointer[runAnswer]
	isAsking atomic.Bool
}

// NewTracker returns a Tracker that knows no master.
func NewTracker(config Config) *Tracker {
	t := &Tracker{config: config}
	t.current.Store(&fsm.Master{})
	t.leader.Store(&leaderSighting{})
	return t
}

// Current returns the master as the replica has it, which may be out of date or gone.
func (t *Tracker) Current() fsm.Master { return *t.current.Load() }

// Note is called as each entry is applied, before any read can see that entry. So no
// announcement follows an answer that is newer. The changes that a restarted node
// replays are history, and would send clients away from the present master.
//
// A level without a replicated master has no announcements. The leader that is named
// then can change while the old one serves, and clients had better stay with that.
func (t *Tracker) Note(master fsm.Master) {
	previous := t.Current()
	if master == previous {
		return
	}
	t.current.Store(new(master))
	isReplaying := t.config.Incarnation() == 0
	if !isReplaying && previous.Epoch != 0 && previous.Address != master.Address {
		t.config.Changed(previous.Address, master.Address)
	}
}

// SeemsToServe reports whether a client that asked at some time may be sent to a master.
func (t *Tracker) SeemsToServe(master fsm.Master, askedAt time.Time) bool {
	link := t.config.Members.Links()[master.Node]
	switch {
	case master.Address == "" || master.Stage != fsm.Serving:
		return false
	case master.Node == t.config.Self.Node:
		return t.isThisRun(master)
	case link == nil:
		return false
	}
	state := link.State()
	if state.IsUp {
		return t.identifyRun(master, askedAt) == appointedRun
	}
	// If the leader has not replaced it by now, only this node fails to reach it.
	return min(time.Since(state.Since), t.ledFor()) > longestSilence(master)+dismissalTime
}

// leaderSighting is when this node first had a route to the leader of a term.
type leaderSighting struct {
	term fsm.Term
	at   time.Time
}

// NoteLeader is called often, by one goroutine.
func (t *Tracker) NoteLeader() {
	if route, ok := t.config.Route(); ok && route.Term != t.leader.Load().term {
		t.leader.Store(&leaderSighting{route.Term, time.Now()})
	}
}

// ledFor returns the least time that the present leader has had to replace a silent master.
// Each leader counts that silence from the start of its own term.
func (t *Tracker) ledFor() time.Duration {
	route, ok := t.config.Route()
	if seen := t.leader.Load(); ok && seen.term == route.Term {
		return time.Since(seen.at)
	}
	return 0
}

// longestSilence is how long a master may go unheard before it is replaced.
func longestSilence(master fsm.Master) time.Duration {
	return time.Duration(master.CutOffMillis)*time.Millisecond + dismissalTime
}

func (t *Tracker) isThisRun(master fsm.Master) bool {
	return master.Epoch != 0 && master.Incarnation == t.config.Incarnation()
}

// Retire calls drain, which must answer and close every client. If this node is the
// master, the Sentinels hold their answers meanwhile, and then name another. It does not
// try to log that for long, since the leader will see that the process has ended.
func (t *Tracker) Retire(ctx context.Context, timeout time.Duration, drain func()) {
	t.retiring.Store(true)
	t.report(ctx, timeout, fsm.Draining)
	drain()
	t.report(ctx, timeout, fsm.Stopped)
}

func (t *Tracker) report(ctx context.Context, timeout time.Duration, stage fsm.Stage) {
	var sentBy peer.Route
	sched.Poll(ctx, time.Millisecond, min(timeout, dismissalTime), func() (isDone bool) {
		master := t.Current()
		if !t.isThisRun(master) || master.Stage >= stage || t.config.IsCutOff() || len(t.config.Members.Links()) == 0 {
			return true
		}
		if route, ok := t.config.Route(); ok && route != sentBy {
			route.Propose(fsm.Propose(fsm.Retirement{Epoch: master.Epoch, Stage: stage}))
			sentBy = route
		}
		return false
	})
}

// Probed is told of each probe from a leader.
func (t *Tracker) Probed(on *peer.Channel) { t.probedOn.Store(on) }

// RetireIfStuck is for a master that answers the leader and yet cannot serve, as when its
// disk hangs or a firewall stops the connections that it dials. It is never silent, so
// it has to say that it has stopped, on the leader's own connection. One goroutine calls
// this, with the time since its last call and the time since the leader was last heard.
func (t *Tracker) RetireIfStuck(step, silence time.Duration) {
	if !t.config.IsCutOff() || silence > 5*peer.ProbeInterval {
		t.stuck = 0
		return
	}
	t.stuck += step
	if master := t.Current(); t.stuck > dismissalTime && t.isThisRun(master) {
		t.stuck = 0
		t.probedOn.Load().Send(peer.Proposal(fsm.Propose(fsm.Retirement{Epoch: master.Epoch, Stage: fsm.Stopped})))
	}
}
