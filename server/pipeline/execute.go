package pipeline

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/server/socket"
)

// slowGrant is a wait long enough that a client may have given up on a lock or a job.
// Until then a client that has closed its end may only have stopped writing, as netcat does.
const slowGrant = 100 * time.Millisecond

// Execute gives every step of the run its reply, and begins a new run.
func (p *Pipeline) Execute() {
	steps := p.steps
	if len(steps) == 0 {
		return
	}
	p.Waiter.Protocol, p.Waiter.ConfirmsLogin = p.conn.Reply.Protocol, !p.StaleReads
	p.request.Toucher = nil
	if p.session.Touches() {
		p.request.Toucher = p.shared.Node
	}
	p.request.Witness = p.session.Witness()
	for !p.IsEmpty() {
		p.runSteps()
		p.waited.byCommand, p.heldUntil = 0, time.Time{}
		if w := p.Waiter.Take(); w != nil {
			p.request.Witness = nil // it has seen the step, which may now be read again
			p.await(w)
		}
	}
	clear(steps)
	p.steps, p.bytes, p.reads, p.writes, p.blockedUntil = steps[:0], 0, 0, false, time.Time{}
	p.isHeld, p.isDisplaced = false, false
	p.conn.FlushIfLarge()
}

// runSteps answers the steps of the run, of which only the last can block.
func (p *Pipeline) runSteps() {
	// Once the replica has had a read index or an entry, it is fit for all the reads of the run.
	var at logical.Time
	for isCaughtUp := false; !p.IsEmpty(); {
		var err error
		count := p.turns.logged(p.steps)
		switch {
		case p.failure != nil:
			err = p.failure
		case p.isHeld:
			isCaughtUp, count, err = false, 0, p.AwaitMove()
		case count > 0:
			at = 0
			isCaughtUp, err = p.propose(count)
		case !isCaughtUp:
			isCaughtUp = true
			at, err = p.catchUpToRead()
		default:
			err = p.read(&at)
		}
		if err != nil {
			p.failSteps(cmp.Or(count, len(p.steps)), err)
		}
	}
}

func (p *Pipeline) catchUpToRead() (logical.Time, error) {
	if p.StaleReads && p.shared.Settings.Shards() == nil { // cluster clients send READONLY unasked
		p.conn.NeedsLeader.Store(false)
		return p.shared.Node.CatchUpOnce()
	}
	return p.awaitReadIndex()
}

// read runs some of the reads at the front of the run. It sets their time to 0, which
// is that of the last entry, if it has had to log one.
func (p *Pipeline) read(at *logical.Time) error {
	r, node := &p.request, p.shared.Node
	r.Steps, r.Tracker = p.steps, p.session.Tracker()
	if write := slices.IndexFunc(p.steps, func(s fsm.Step) bool { return s.IsLogged() }); write >= 0 {
		r.Steps = p.steps[:write]
	}
	giveBack := func() {}
	if p.turns.mayBeLong(r.Steps) {
		giveBack = p.shared.Cores.take(p.timeLeft())
	}
	premature, err := node.Read(p.timeLeft(), r, *at, socket.ChunkBytes)
	giveBack()
	if err != nil {
		return err
	}
	if r.IsOutdated {
		p.Waiter.ReadAgain()
	}
	p.takeResults()
	p.conn.FlushIfLarge()
	if p.conn.IsKilled() {
		p.steps = nil
	} else if premature {
		*at = 0
		return p.submit(nil, &fsm.Request{Steps: make([]fsm.Step, 1)})
	}
	return nil
}

// propose runs the first steps through the log. Only the run's last can wait or grant. If it
// does, it is withdrawn or undone once its client has left, and the others still run.
func (p *Pipeline) propose(count int) (isApplied bool, _ error) {
	p.conn.NoteWrites()
	r, last := &p.request, &p.steps[count-1]
	r.Steps, r.Tracker = p.steps[:count], nil
	if !r.OnlyRenews() { // else it changes no key, and may be answered beside another's write
		r.Tracker = p.session.Tracker()
	}
	var hasLeft func() bool
	if last.Spec != nil && last.Spec.Has(command.Blocking) {
		hasLeft = p.hasGivenUp
		p.Waiter.Hooks = fsm.Hooks{Tracker: r.Tracker, Mailbox: r.Mailbox}
	}
	switch err := p.submit(hasLeft, r); {
	case errors.Is(err, cluster.ErrWithdrawn):
		p.conn.MarkGone()
		p.steps = p.steps[:count-1]
		return false, nil // the caller runs the rest
	case err != nil:
		return false, err
	case hasLeft != nil && r.Ran == count && last.Ticket != 0 && last.Blocked == nil && hasLeft():
		p.conn.Kill() // the client must not be told of a grant that is taken back
		p.cancel(last)
	}
	p.turns.noteWrites(r)
	p.takeResults()
	return true, nil
}

// hasGivenUp may be called by any goroutine.
func (p *Pipeline) hasGivenUp() bool { return p.conn.Idle() > slowGrant && p.conn.HasLeft() }

// takeResults takes the steps that have run off the run, and acts on their effects.
func (p *Pipeline) takeResults() {
	r, effects := &p.request, p.request.Effects
	answered := p.takeBackHeld(p.steps[:r.Ran])
	ran, isPostponed := p.steps[:answered], r.Postponed
	p.steps, r.Postponed = p.steps[answered:], false
	if effects.Users != nil && !p.StaleReads { // the steps have come through a read index or the log
		p.session.SettleLogin(effects.Users)
	}
	if len(ran) > 0 {
		p.waited.byCommand = 0
	}
	p.recorder.Record(effects)
	p.turns.noteReads(effects.Calls)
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
	p.budget.wanted = 0
	if !p.conn.IsHeld {
		p.conn.Flush()
	}
	p.conn.AwaitRoom(wanted)
	if p.conn.IsKilled() {
		p.steps = nil
	}
}

// failSteps answers the first steps with an error, and has the rest fail too.
func (p *Pipeline) failSteps(count int, err error) {
	if p.isDisplaced {
		err = cluster.ErrUncertain
	}
	if errors.Is(err, cluster.ErrTryAgain) && p.shared.Node.IsBusy() {
		err = cluster.ErrBusy
	}
	text := command.Error(err.Error())
	for i := range count {
		step := &p.steps[i]
		if step.Answered != nil {
			p.recordAnswered(step.DB, step.Answered)
		}
		if step.Spec == nil {
			p.conn.Reply.Raw(step.Answer)
			continue
		}
		p.WriteError(text)
		p.recorder.Rejected(step.Spec.Name)
		if errors.Is(err, cluster.ErrUncertain) || step.Spec.Has(command.Internal) {
			p.cancel(step)
		}
	}
	p.steps = p.steps[count:]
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
