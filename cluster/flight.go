package cluster

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// A flight that has not landed is sent again after firstResend, and then at
	// doubling intervals. A large one is also given time to travel and be synced.
	firstResend          = 250 * time.Millisecond
	longestResend        = 2 * time.Second
	resendBytesPerSecond = 16 * limits.MiB
)

// submission is a request in the proposer's care.
type submission struct {
	request *fsm.Request
	// done is nil if nobody is waiting, or nobody is any more.
	done     func(error)
	deadline time.Time
	insisted bool
	// hasLeft is nil if the request is to run whatever becomes of its client.
	hasLeft func() bool
}

func (s submission) isDeserted() bool { return s.hasLeft != nil && s.hasLeft() }

func (s submission) isLate(now time.Time) bool { return s.done != nil && now.After(s.deadline) }

// fail reports that there will be no reply. Reads are never uncertain.
func (s submission) fail(sent bool) {
	switch {
	case s.done == nil:
	case sent && len(appendLogged(nil, s.request)) > 0:
		s.done(ErrUncertain)
	default:
		s.done(ErrTryAgain)
	}
}

func failAll(submissions []submission, sent bool) {
	for _, s := range submissions {
		s.fail(sent)
	}
}

// withdrawals are submissions that are given up because their clients have left.
type withdrawals struct{ sent, unsent []submission }

func (w withdrawals) report() {
	failAll(w.sent, true)
	for _, s := range w.unsent {
		s.done(ErrWithdrawn)
	}
}

func partition(all []submission, test func(submission) bool) (yes, no []submission) {
	for _, s := range all {
		if test(s) {
			yes = append(yes, s)
		} else {
			no = append(no, s)
		}
	}
	return yes, no
}

func appendLogged(commands []fsm.Command, request *fsm.Request) []fsm.Command {
	for i := range request.Steps {
		if step := &request.Steps[i]; step.IsLogged() {
			commands = append(commands, step.Command)
		}
	}
	return commands
}

// anyWrite stands for the row of a logged step whose reply nobody wants.
var anyWrite = &command.Spec{Flags: command.Write}

// unanswered returns a request that logs commands and discards their replies.
func unanswered(commands ...fsm.Command) *fsm.Request {
	request := &fsm.Request{Steps: make([]fsm.Step, len(commands))}
	for i, c := range commands {
		request.Steps[i] = fsm.Step{Command: c, Spec: anyWrite}
	}
	return request
}

// flight is a proposal that has left the node, and has not been applied here.
type flight struct {
	id          fsm.BatchID // zero for a hello
	proposal    fsm.Proposal
	submissions []submission
	claimed     bool
	isFull      bool
	commands    int
	packedAt    time.Time
	// woken counts this node's waiting clients whom applying it has answered.
	woken int

	route    route
	patience time.Duration
	resendAt time.Time
}

// newFlight packs a batch from the front of a queue.
func newFlight(id fsm.BatchID, queue []submission) *flight {
	batch := &fsm.Batch{ID: id, Commands: make([]fsm.Command, 0, len(queue))}
	size, count := 0, 0
	for ; count < len(queue); count++ {
		before := len(batch.Commands)
		batch.Commands = appendLogged(batch.Commands, queue[count].request)
		for i := before; i < len(batch.Commands); i++ {
			size += batch.Commands[i].Bytes()
		}
		if size > batchBytes && count > 0 {
			batch.Commands = batch.Commands[:before]
			break
		}
	}
	return &flight{
		id: id, proposal: fsm.Propose(batch), submissions: slices.Clone(queue[:count]),
		isFull: size > batchBytes, commands: len(batch.Commands), packedAt: time.Now(),
	}
}

// depart reports whether the flight is to be sent by a route now.
func (f *flight) depart(route route, now time.Time) bool {
	switch {
	case f.claimed || (route == f.route && now.Before(f.resendAt)):
		return false
	case route == f.route:
		f.patience = min(2*f.patience, longestResend)
	default:
		f.route, f.patience = route, firstResend
	}
	f.resendAt = now.Add(f.patience + time.Duration(len(f.proposal))*(time.Second/resendBytesPerSecond))
	return true
}

// requests returns the requests to answer. A nil flight has none.
func (f *flight) requests() []*fsm.Request {
	if f == nil {
		return nil
	}
	requests := make([]*fsm.Request, len(f.submissions))
	for i, s := range f.submissions {
		requests[i] = s.request
	}
	return requests
}

// answered counts the clients that applying the flight has left free to write again.
func (f *flight) answered() int {
	count := f.woken
	for _, s := range f.submissions {
		if steps := s.request.Steps; s.done != nil && steps[len(steps)-1].Blocked == nil {
			count++
		}
	}
	return count
}

// detachLate returns the submissions whose time is up. Stand-ins keep their
// places, since the batch may still be applied and must not touch them then.
func (f *flight) detachLate(now time.Time) (late []submission) {
	for i, s := range f.submissions {
		if s.isLate(now) {
			late = append(late, s)
			f.submissions[i] = submission{request: unanswered(appendLogged(nil, s.request)...)}
		}
	}
	return late
}

func (f *flight) isAwaited() bool {
	return slices.ContainsFunc(f.submissions, func(s submission) bool { return s.done != nil })
}

// isDeserted reports whether the flight is awaited only for clients that have left, with
// no other command of theirs. It is given up whole or not at all: a copy may yet be applied.
func (f *flight) isDeserted() bool {
	isWanted := func(s submission) bool { return s.done != nil && (len(s.request.Steps) > 1 || !s.isDeserted()) }
	return f.isAwaited() && !slices.ContainsFunc(f.submissions, isWanted)
}
