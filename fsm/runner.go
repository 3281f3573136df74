package fsm

import (
	"iter"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

const (
	// ReadTurn is how long one Read goes on to further steps.
	ReadTurn = 2 * time.Millisecond
	// reportedWork is the least for which a command is shown to RanHeavy.
	reportedWork = command.BatchWork / 8
)

// Reader is a Machine between two entries, for reads. They may run side by side.
type Reader struct {
	state    *state.State
	progress Progress
}

// Read runs steps that are not logged, as of a time that the leader has given. r.Ran counts those
// that it ran. It stops after a step that blocks, once it has written maxBytes of replies or taken
// ReadTurn, or at a step that is postponed or premature. A premature step has met a deadline which
// no committed entry has passed. It can run once another entry has been applied, as of that entry.
func (rd Reader) Read(r *Request, now logical.Time, seed uint64, maxBytes int) (premature bool) {
	runner := runner{state: rd.state, at: rd.progress.instant(now), seed: seed}
	maxBytes += r.Reply.Len()
	runner.start(r)
	for i := range r.Steps {
		step := &r.Steps[i]
		runner.prefetch(i, len(r.Steps), func(i int) *Command { return &r.Steps[i].Command })
		if !runner.runUnlogged(r, step) {
			premature = !r.Postponed
			break
		}
		if step.Blocked != nil || r.Reply.Len() >= maxBytes || r.Effects.elapsed() >= ReadTurn {
			break
		}
	}
	r.IsOutdated = rd.state.Keys.IsOutdated()
	return premature
}

func (b *Batch) apply(m *Machine, _ Index, stamp Stamp, own iter.Seq[*Request]) {
	from := m.member(b.ID.Incarnation)
	*from.sequenceFor(b.ID) = b.ID.Sequence
	runner := runner{
		state: m.state, at: m.instant(stamp.Time), seed: stamp.Seed, incarnation: b.ID.Incarnation, commands: b.Commands,
		isBounded: m.Level().Has(level.BoundedBatches) && !b.ID.OfRenewals, keyBytes: m.state.Keys.Bytes(),
		observer: m.observer, lastToken: m.state.Locks.LastToken(),
	}
	if own != nil {
		for r := range own {
			runner.runRequest(r)
		}
	}
	var unanswered Request
	for runner.next < len(b.Commands) && !runner.isSpent() {
		if work := runner.runLogged(&unanswered); work >= reportedWork {
			m.observer.RanHeavy(from, runner.call.Spec, runner.call.Args)
		}
	}
	m.work = runner.work
}

// runner runs the commands of one batch, or of one read, with a single Call.
type runner struct {
	state       *state.State
	at          *logical.Instant
	seed        uint64
	incarnation ticket.Incarnation
	reads       uint64
	call        command.Call

	// commands are the batch's, and next is the first that has not run.
	commands []Command
	next     int
	// work is what they have done so far, and keyBytes is the size that they have left the keys at.
	work      int
	keyBytes  int64
	isBounded bool

	observer Observer
	// lastToken is that of the last grant which the observer knows of.
	lastToken lock.Token
}

func (r *runner) isSpent() bool { return r.isBounded && r.work >= command.BatchWork }

// runRequest runs as much of one of the node's own requests as the batch has room for.
func (r *runner) runRequest(request *Request) {
	r.start(request)
	if r.isSpent() {
		return
	}
	request.Work = 0
	for i := 0; i < len(request.Steps) && !r.isSpent(); i++ {
		step := &request.Steps[i]
		if !step.IsLogged() {
			r.runUnlogged(request, step)
			continue
		}
		request.begin(step)
		request.Work += r.runLogged(request)
		request.finish(step, &r.call)
	}
}

func (r *runner) start(request *Request) {
	request.Ran = 0
	if e := request.Effects; e != nil {
		e.SlowLogMicros, e.began = r.state.Settings.SlowLogMicros, e.Clock()
		e.lastLap = e.began
	}
}

func (r *runner) prepare(request *Request, spec *command.Spec, c *Command, position uint64) {
	r.call = command.Call{
		Spec:    spec,
		Args:    c.Args,
		Reply:   request.Reply,
		Keys:    r.state.Keys.View(c.DB, r.at),
		State:   r.state,
		Table:   TableAt(r.state.Level),
		At:      r.at,
		User:    c.User,
		Address: c.Address,
		Ticket:  ticket.ID{Incarnation: r.incarnation, Serial: c.Ticket},

		AfterPart: request.onPart,
		Toucher:   request.Toucher,
	}
	r.call.Seed(r.seed, position)
}

// prefetch is called before each of some commands, and now and then has the keys of the next ones
// fetched together. It takes every first argument for a key, as most are.
func (r *runner) prefetch(next, count int, commandAt func(i int) *Command) {
	if next%keyspace.PrefetchLen != 0 || next+1 == count {
		return
	}
	db, key := commandAt(next).DB, func(i int) string {
		if args := commandAt(next + i).Args; len(args) > 1 {
			return args[1]
		}
		return ""
	}
	keys := r.state.Keys.View(db, r.at)
	keys.Prefetch(count-next, key)
	var names [keyspace.PrefetchLen]string
	for i := range min(count-next, len(names)) {
		names[i] = key(i)
	}
	r.state.Observer.Usage().Prefetch(db, names)
}

// runLogged runs the next command as the log has it, even on the node that proposed
// it, so that there is one path for all replicas.
func (r *runner) runLogged(request *Request) (work int) {
	r.prefetch(r.next, len(r.commands), func(i int) *Command { return &r.commands[i] })
	c := &r.commands[r.next]
	spec, err := TableAt(r.state.Level).LookupLogged(c.Args)
	r.prepare(request, spec, c, uint64(r.next))
	switch {
	case err != "":
		request.Reply.Error(string(err))
	case c.Cancel:
		r.call.Cancel()
	default:
		r.announceGrants(spec)
		r.call.Run()
	}
	// What a command removes shows in nothing else.
	grown := r.state.Keys.Bytes() - r.keyBytes
	work = r.call.Work() + int(max(grown, -grown)/command.BytesAStep)
	r.next, r.work, r.keyBytes = r.next+1, r.work+work, r.keyBytes+grown
	return work
}

func (r *runner) announceGrants(next *command.Spec) {
	if token := r.state.Locks.LastToken(); token != r.lastToken && !next.Has(command.Fast) {
		r.lastToken = token
		r.observer.Granted()
	}
}

// runUnlogged reports false, and leaves no reply, if the step was premature or postponed.
func (r *runner) runUnlogged(request *Request, step *Step) bool {
	if request.Postponed {
		return false
	}
	if step.Spec == nil {
		request.passOn(step)
		return true
	}
	request.begin(step)
	r.reads++
	r.prepare(request, step.Spec, &step.Command, -r.reads)
	if step.Spec.Since <= r.state.Level {
		r.call.Run()
	} else { // the server knows the commands of every level
		_, unknown := TableAt(r.state.Level).LookupLogged(step.Args)
		request.Reply.Error(string(unknown))
	}
	if r.at.Premature || request.Postponed {
		request.isRunning = false
		request.Reply.Truncate(step.ReplyStart)
		if request.Effects != nil {
			request.Effects.dropUnfinished()
		}
		return false
	}
	request.finish(step, &r.call)
	return true
}
