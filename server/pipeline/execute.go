package pipeline

import (
	"errors"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/server/socket"
)

// slowGrant is a wait long enough that a client may have given up on a lock or a job.
// Until then a client that has closed its end may only have stopped writing, as netcat does.
const slowGrant = 100 * time.Millisecond

// Execute gives every step of the run its reply, and begins a new run.
func (p *Pipeline) Execute() {
	steps := p.request.Steps
	if len(steps) == 0 {
		return
	}
	p.request.Tracker = p.session.Tracker()
	p.Waiter.Protocol, p.Waiter.ConfirmsLogin = p.conn.Reply.Protocol, !p.StaleReads
	for !p.IsEmpty() {
		p.runSteps()
		p.waited.byCommand = 0
		if w := p.Waiter.Take(); w != nil {
			p.await(w)
		}
	}
	clear(steps)
	p.request.Steps, p.bytes, p.reads, p.writes, p.blockedUntil = steps[:0], 0, 0, false, time.Time{}
	p.conn.FlushIfLarge()
}

// runSteps takes the steps off the run as they are answered.
func (p *Pipeline) runSteps() {
	err := p.failure
	if err == nil && !p.writes {
		err = p.read()
	}
	if err == nil && !p.IsEmpty() {
		err = p.propose()
	}
	if err != nil {
		p.failSteps(err)
	}
}

// read runs steps at one read index. It leaves those that must ride in the log.
func (p *Pipeline) read() error {
	catchUp := p.awaitReadIndex
	if p.StaleReads {
		p.conn.NeedsLeader.Store(false)
		catchUp = p.shared.Node.CatchUpOnce
	}
	at, err := catchUp()
	for premature := false; err == nil && !premature && !p.IsEmpty(); {
		premature = p.shared.Node.Read(&p.request, at, socket.ChunkBytes)
		p.takeResults()
		p.conn.FlushIfLarge()
		if p.conn.IsKilled() {
			p.request.Steps = nil
		}
	}
	return err
}

// propose runs the steps through the log. Only the last can wait or grant. If it
// does, it is withdrawn or undone once its client has left, and the others still run.
func (p *Pipeline) propose() error {
	if p.writes {
		p.conn.NoteWrites()
	}
	steps := p.request.Steps
	last := &steps[len(steps)-1]
	var hasLeft func() bool
	if last.Spec != nil && last.Spec.Has(command.Blocking) {
		hasLeft = p.hasGivenUp
	}
	switch err := p.submit(hasLeft); {
	case errors.Is(err, cluster.ErrWithdrawn):
		p.conn.MarkGone()
		p.request.Steps = steps[:len(steps)-1]
		return nil // the caller runs the rest
	case err != nil:
		return err
	case hasLeft != nil && last.Ticket != 0 && last.Blocked == nil && hasLeft():
		p.conn.Kill() // the client must not be told of a grant that is taken back
		p.cancel(last)
	}
	p.takeResults()
	return nil
}

// hasGivenUp may be called by any goroutine.
func (p *Pipeline) hasGivenUp() bool { return p.conn.Idle() > slowGrant && p.conn.HasLeft() }

// takeResults takes the steps that have run off the run, and acts on their effects.
func (p *Pipeline) takeResults() {
	r, effects := &p.request, p.request.Effects
	ran, isPostponed := r.Steps[:r.Ran], r.Postponed
	r.Steps, r.Postponed = r.Steps[r.Ran:], false
	if effects.Users != nil && !p.StaleReads { // the steps have come through a read index or the log
		p.session.SettleLogin(effects.Users)
	}
	p.recorder.Record(effects)
	for i := 0; p.conn.IsHeld && i < len(effects.Calls); i++ {
		if effects.Calls[i].IsQueued {
			p.replyEnds = append(p.replyEnds, effects.Calls[i].ReplyEnd)
		}
	}
	effects.Reset()
	p.conn.DeliverAmong(ran)
	if isPostponed {
		p.awaitRoom()
	}
}

// awaitRoom waits until there is room for the reply of a read that has been postponed.
func (p *Pipeline) awaitRoom() {
	wanted := p.budget.wanted
	p.budget.wanted, p.writes = 0, false
	if !p.conn.IsHeld {
		p.conn.Flush()
	}
	p.conn.AwaitRoom(wanted)
	if p.conn.IsKilled() {
		p.request.Steps = nil
	}
}

// failSteps answers the run with an error.
func (p *Pipeline) failSteps(err error) {
	for i := range p.request.Steps {
		step := &p.request.Steps[i]
		if step.Spec == nil {
			p.conn.Reply.Raw(step.Answer)
			continue
		}
		p.WriteError(command.Error(err.Error()))
		p.recorder.Rejected(step.Spec.Name)
		if errors.Is(err, cluster.ErrUncertain) || step.Spec.Has(command.Internal) {
			p.cancel(step)
		}
	}
	p.request.Steps = nil
	p.FailWhatFollows()
}

// FailWhatFollows is for when a command has failed for lack of a leader. Clients resend whole
// pipelines, so what has been received behind that command must not take effect either.
func (p *Pipeline) FailWhatFollows() {
	if p.shared.Node.IsCutOff() {
		p.conn.Dismiss()
	}
	if p.failure == nil {
		p.failure = cluster.ErrTryAgain
		p.conn.ReadAhead()
	}
}

// Failure returns the error that commands get until the end of the client's pipeline, if any.
func (p *Pipeline) Failure() error { return p.failure }

// cancel gives up whatever a step may have left under its ticket.
func (p *Pipeline) cancel(step *fsm.Step) {
	if step.Ticket == 0 {
		return
	}
	undo := step.Command
	undo.Args, undo.Cancel = slices.Clone(step.Args), true // the step's slice is about to be used again
	if step.Spec.Has(command.Internal) {
		undo.Args = connection.WatchArgs()
	}
	p.shared.Node.SubmitUntilApplied(undo)
}

// Unwatch ends all watching under a ticket, and does not wait.
func (p *Pipeline) Unwatch(serial ticket.Serial) {
	p.shared.Node.SubmitUntilApplied(fsm.Command{Args: connection.WatchArgs(), Ticket: serial, Cancel: true})
}
