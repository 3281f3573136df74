package fsm

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// Request is a run of one connection's commands, which take effect in order. It
// never leaves its node. Only its writes are logged: the node runs the reads
// among them, in their places, when it applies the batch.
type Request struct {
	Steps []Step
	// Reply gets the steps' replies, in order. It may be nil.
	Reply *resp.Writer
	// Effects gets a record of what else the steps did. It may be nil.
	Effects *Effects
	Hooks

	// Ran is how many of the steps the last Read or Apply has finished. A batch that has
	// done enough work leaves the rest, which have then had no effect on any replica.
	Ran int
	// Work is what the logged steps of the last Apply have done. See command.BatchWork.
	Work int
	// IsOutdated means that the last Read was left behind by a Fork. So a change may
	// have come before the Registrar was told of a step.
	IsOutdated bool
	// Postponed may be set while a step runs, if CanPostpone allows it. That step
	// and those after it are then left unfinished, and get no reply.
	Postponed bool

	isRunning bool
	// onPart is the method afterPart. It is kept, since each method value is an allocation.
	onPart func(part *command.Call, replyStart int)
}

// Hooks are the few things that cannot be left until a request has returned. The state
// machine calls them with the replica locked, so they follow the rules of an Observer:
// they never wait, and never write to a client. Any of them may be nil.
type Hooks struct {
	// Registrar is told of each step that has run, before anything else can change the
	// state. So a client that begins to wait or to listen there misses no change.
	Registrar interface{ Register(step *Step) }
	// Tracker notes the keys that a client may cache, before they can change.
	Tracker Tracker
	// Toucher notes the keys that the client reads.
	Toucher command.Toucher
	// Budget may replace the reply that begins at an offset with an error, so that
	// the replies of one request cannot exhaust the node.
	Budget interface{ Bound(replyStart int) }
	// Mailbox counts the messages that have ever been posted to the client.
	Mailbox interface{ Posted() int64 }
	// Witness is shown the commands in the order in which they take effect. It is nil
	// unless a client of the node has sent MONITOR.
	Witness Witness
}

// Witness is the state machine's side of MONITOR.
type Witness interface {
	// Ran is shown each step that has run or blocked, after each command that it has run as a part.
	Ran(call *command.Call)
	// Answered is shown a command that the node has answered by itself.
	Answered(db int, call Call)
}

// Tracker is the state machine's side of one client's CLIENT TRACKING.
type Tracker interface {
	// Track is shown each unlogged step, and each command of a transaction, script or guard.
	Track(call *command.Call)
	// SetWriting says whether the changes that follow are the client's own.
	SetWriting(bool)
}

// Step is one command of a Request.
type Step struct {
	Command
	// Spec is the command's row. It is nil if the step has an Answer.
	Spec *command.Spec
	// Answer is the reply, in RESP, to a command that needs no state machine,
	// but whose reply must keep its place among the others.
	Answer string
	// Answered, in a step with no Spec, is such a command. It is passed on to the Effects
	// and the Witness, so that it keeps its place there too.
	Answered *Call

	// The state machine sets the rest. ReplyStart is where the step's reply begins in
	// Request.Reply, and Posted is what the Mailbox had counted when the step began.
	ReplyStart int
	Posted     int64
	// Blocked is set if the step has left no reply.
	Blocked *command.Block
	// IsHeld is set if its slot was frozen. Its reply is then an error, and it may be run again.
	IsHeld bool
}

// IsLogged reports whether the step goes into the log.
func (s *Step) IsLogged() bool { return s.Spec != nil && s.Spec.Has(command.Write) }

// OnlyRenews reports whether the request may go in a batch of renewals.
func (r *Request) OnlyRenews() bool {
	return !slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Spec == nil || !s.Spec.Has(command.Renews) })
}

// CanPostpone reports whether a step is running, and neither it nor any after it is logged.
func (r *Request) CanPostpone() bool {
	return r.isRunning && !slices.ContainsFunc(r.Steps[r.Ran:], func(s Step) bool { return s.IsLogged() })
}

// begin and finish surround each step that has no Answer.
func (r *Request) begin(step *Step) {
	r.isRunning, step.ReplyStart = true, r.Reply.Len()
	if r.Mailbox != nil {
		step.Posted = r.Mailbox.Posted()
	}
	if r.Tracker != nil && step.IsLogged() {
		r.Tracker.SetWriting(true)
	}
	if r.onPart == nil && (r.Effects != nil || r.Tracker != nil || r.Witness != nil) {
		r.onPart = r.afterPart
	}
}

func (r *Request) finish(step *Step, call *command.Call) {
	r.isRunning, step.Blocked, step.IsHeld = false, call.Blocked, call.IsHeld
	if r.Tracker != nil && step.IsLogged() {
		r.Tracker.SetWriting(false)
	} else if r.Tracker != nil {
		r.Tracker.Track(call)
	}
	if r.Budget != nil {
		r.Budget.Bound(step.ReplyStart)
	}
	if r.Effects != nil {
		r.Effects.addStep(step, call, r.Reply)
	}
	if r.Witness != nil {
		r.Witness.Ran(call)
	}
	if r.Registrar != nil {
		r.Registrar.Register(step)
	}
	r.Ran++
}

// passOn finishes a step that has no Spec.
func (r *Request) passOn(step *Step) {
	step.ReplyStart = r.Reply.Len()
	r.Reply.Raw(step.Answer)
	if step.Answered != nil && r.Effects != nil {
		r.Effects.addAnswered(step.Answered)
	}
	if step.Answered != nil && r.Witness != nil {
		r.Witness.Answered(step.DB, *step.Answered)
	}
	r.Ran++
}

// afterPart follows each command that a transaction, script or guard runs.
func (r *Request) afterPart(part *command.Call, replyStart int) {
	if r.Postponed {
		return
	}
	if r.Tracker != nil && !part.IsRejected() {
		r.Tracker.Track(part)
	}
	if r.Budget != nil && part.IsQueued() {
		r.Budget.Bound(replyStart)
	}
	if r.Effects != nil {
		r.Effects.addPart(part, replyStart)
	}
	if r.Witness != nil {
		r.Witness.Ran(part)
	}
}
