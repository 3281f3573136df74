package proposer

import (
	"errors"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// ErrWithdrawn means that a request's client left before the request left the node.
var ErrWithdrawn = errors.New("the request was withdrawn")

// submission is a request in the proposer's care.
type submission struct {
	request *fsm.Request
	// done is nil if nobody is waiting, or nobody is any more.
	done         func(error)
	deadline     time.Time
	untilApplied bool
	// wasSent means that an earlier batch has had it.
	wasSent bool
	// hadTurn means that a batch was too full for it. It then keeps its place, however heavy it is.
	hadTurn bool
	// hasLeft is nil if the request is to run whatever becomes of its client.
	hasLeft func() bool
}

func (s submission) isDeserted() bool { return s.hasLeft != nil && s.hasLeft() }

func (s submission) isLate(now time.Time) bool { return s.done != nil && now.After(s.deadline) }

// hasRun is for a request that the replica has finished with. If not, its batch had no room for it.
func (s submission) hasRun() bool { return s.request.Ran > 0 || s.request.Postponed }

// standIn keeps a submission's place in a batch that may still be applied, and must not touch it then.
func (s submission) standIn() submission {
	return submission{request: unanswered(appendLogged(nil, s.request)...)}
}

func answerAll(submissions []submission) {
	for _, s := range submissions {
		if s.done != nil {
			s.done(nil)
		}
	}
}

// fail reports that there will be no reply. Reads are never uncertain.
func (s submission) fail(sent bool) {
	switch {
	case s.done == nil:
	case (sent || s.wasSent) && len(appendLogged(nil, s.request)) > 0:
		s.done(peer.ErrUncertain)
	default:
		s.done(peer.ErrTryAgain)
	}
}

func failAll(submissions []submission, sent bool) {
	for _, s := range submissions {
		s.fail(sent)
	}
}

// travelTime is added to the timeout of a large request, which has to reach several nodes
// and their disks. The largest gets 2 s, which keeps the sum under go-redis's 5 s.
func travelTime(request *fsm.Request) time.Duration {
	const bytesPerSecond = 32 * limits.MiB
	size := 0
	for i := range request.Steps {
		size += request.Steps[i].Bytes()
	}
	return time.Duration(size) * time.Second / bytesPerSecond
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
