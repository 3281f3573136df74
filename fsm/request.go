package fsm

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// Request is a run of one connection's commands, which take effect in order. It
// never leaves its node. Only its writes are logged: the node runs the reads
// among them, in their places, when it applies the batch.
type Request struct {
	Steps []Step
	// Reply gets the steps' replies, in order. It may be nil.
	Reply *resp.Writer
	// AfterStep, if set, is called after each step but the answered ones, before
	// anything else can change the state, and under the rules of an Observer.
	// The step's reply is what Reply holds from the offset replyStart on.
	AfterStep func(step *Step, replyStart int)
	// BeforeStep, if set, is called before those steps, and AfterPart for each
	// command that a transaction, script or guard runs, under the same rules. A
	// step that turns out premature gets no AfterStep.
	BeforeStep func(step *Step)
	AfterPart  func(part *command.Call, replyStart int)
	// Postponed may be set while a step runs, if neither it nor any after it is logged.
	// Those steps then count as premature, and get no reply.
	Postponed bool
}

// Step is one command of a Request.
type Step struct {
	Command
	// Spec is the command's row. It is nil if the step has an Answer.
	Spec *command.Spec
	// Answer is the reply, in RESP, to a command that needs no state machine,
	// but whose reply must keep its place among the others.
	Answer string

	// Blocked is set when the step has run, if it left no reply.
	Blocked *command.Block
	// Lookups is set when the step has run.
	Lookups command.Lookups
}

// IsLogged reports whether the step goes into the log.
func (s *Step) IsLogged() bool { return s.Spec != nil && s.Spec.Has(command.Write) }

// Read runs steps that are not logged, as of a time that the leader has given.
// It returns how many it ran. It stops after a step that blocks, once it has
// written maxBytes of replies, or at a step that is premature: one that met a
// deadline which no committed entry has passed. That one must ride in a batch.
func (m *Machine) Read(r *Request, now logical.Time, seed uint64, maxBytes int) (ran int, premature bool) {
	runner := runner{state: m.state, at: m.instant(now), seed: seed}
	maxBytes += r.Reply.Len()
	for i := range r.Steps {
		step := &r.Steps[i]
		if !runner.runUnlogged(r, step) {
			return i, true
		}
		if step.Blocked != nil || r.Reply.Len() >= maxBytes {
			return i + 1, false
		}
	}
	return len(r.Steps), false
}

func (b *Batch) apply(m *Machine, _ Index, stamp Stamp, own []*Request) {
	m.member(b.ID.Incarnation).Sequence = b.ID.Sequence
	runner := runner{state: m.state, at: m.instant(stamp.Time), seed: stamp.Seed, incarnation: b.ID.Incarnation}
	next := 0
	for _, r := range own {
		for i := range r.Steps {
			step := &r.Steps[i]
			if !step.IsLogged() {
				runner.runUnlogged(r, step)
				continue
			}
			start := runner.begin(r, step)
			runner.runLogged(&b.Commands[next], next, r.Reply)
			runner.finish(r, step, start)
			next++
		}
	}
	for ; next < len(b.Commands); next++ {
		runner.runLogged(&b.Commands[next], next, nil)
	}
}

// runner runs the commands of one batch, or of one read, with a single Call.
type runner struct {
	state       *state.State
	at          *logical.Instant
	seed        uint64
	incarnation ticket.Incarnation
	reads       uint64
	afterPart   func(*command.Call, int)
	call        command.Call
}

func (r *runner) prepare(spec *command.Spec, c *Command, reply *resp.Writer, position uint64) {
	r.call = command.Call{
		Spec:   spec,
		Args:   c.Args,
		Reply:  reply,
		Keys:   r.state.Keys.View(c.DB, r.at),
		State:  r.state,
		Table:  TableAt(r.state.Level),
		At:     r.at,
		User:   c.User,
		Ticket: ticket.ID{Incarnation: r.incarnation, Serial: c.Ticket},

		AfterPart: r.afterPart,
	}
	r.call.Seed(r.seed, position)
}

// runLogged runs a command as the log has it, even on the node that proposed
// it, so that there is one path for all replicas.
func (r *runner) runLogged(c *Command, position int, reply *resp.Writer) {
	spec, err := TableAt(r.state.Level).LookupLogged(c.Args)
	r.prepare(spec, c, reply, uint64(position))
	switch {
	case err != "":
		reply.Error(string(err))
	case c.Cancel:
		r.call.Cancel()
	default:
		r.call.Run()
	}
}

// runUnlogged reports false, and leaves no reply, if the step was premature.
func (r *runner) runUnlogged(request *Request, step *Step) bool {
	if request.Postponed {
		return false
	}
	if step.Spec == nil {
		request.Reply.Raw(step.Answer)
		return true
	}
	start := r.begin(request, step)
	r.reads++
	r.prepare(step.Spec, &step.Command, request.Reply, -r.reads)
	if step.Spec.Since <= r.state.Level {
		r.call.Run()
	} else { // the server knows the commands of every level
		_, unknown := TableAt(r.state.Level).LookupLogged(step.Args)
		request.Reply.Error(string(unknown))
	}
	if r.at.Premature || request.Postponed {
		r.afterPart = nil
		request.Reply.Truncate(start)
		return false
	}
	r.finish(request, step, start)
	return true
}

// begin returns where the step's reply will start.
func (r *runner) begin(request *Request, step *Step) (replyStart int) {
	r.afterPart = request.AfterPart
	if request.BeforeStep != nil {
		request.BeforeStep(step)
	}
	return request.Reply.Len()
}

func (r *runner) finish(request *Request, step *Step, replyStart int) {
	step.Blocked, step.Lookups, r.afterPart = r.call.Blocked, r.call.Lookups, nil
	if request.AfterStep != nil {
		request.AfterStep(step, replyStart)
	}
}
