package fsm

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	// KeptDenials is how many different denials ACL LOG has. Effects records no more.
	KeptDenials = 128
	// DeniedTextBytes is how much of a key or a name a denial keeps.
	DeniedTextBytes = 1024
	// keptCalls is the most calls for which Reset keeps room.
	keptCalls = 4096
)

// Effects is what the steps of a Request did besides replying. The state machine fills it
// in, and the request's owner acts on it once the replica is unlocked. None of it is
// replicated. It grows with the size of the request, and not with the work of a script.
type Effects struct {
	// Clock is a monotonic clock, which the owner hands in to have the calls timed.
	Clock func() time.Duration

	// Calls has the steps and the commands of their transactions, in the order in which
	// they ended. It leaves out the steps that have only an Answer, or have blocked.
	Calls []Call
	// Nested counts the commands that scripts and guards ran. Their time is their caller's.
	Nested map[Nested]int64
	// Denials has the latest denials of commands within transactions and scripts, oldest
	// first. EarlierDenials counts the rest, by reason.
	Denials        []Denial
	EarlierDenials [acl.ForChannel + 1]int64
	// Hits and Misses count the keys that reads have found, and those that they have not.
	Hits, Misses int64
	// Users is the users as the last step left them, and is nil if no step has run.
	Users *acl.Users
	// SlowLogMicros is that setting as the first step found it.
	SlowLogMicros int64

	began, lastLap time.Duration
	// finished is how many of the Calls belong to steps that have finished.
	finished int
	// nestedError is the last error that the running script has had from a command.
	nestedError []byte
}

// Call is a command that a client has sent, and that has run.
type Call struct {
	Spec *command.Spec
	Args []string
	Took time.Duration
	// ErrorCode is empty unless the reply is an error. IsPassedOn means that the error
	// came from a nested command, and is counted there.
	ErrorCode  string
	IsPassedOn bool
	// IsQueued is set for a transaction's command, whose reply ends at ReplyEnd.
	IsQueued bool
	ReplyEnd int
}

// Nested is a command, and the code of its error if it failed or was rejected.
type Nested struct {
	Spec       *command.Spec
	ErrorCode  string
	IsRejected bool
}

// Denial is how often a transaction, or else a script, was denied one thing.
type Denial struct {
	acl.Denial
	IsQueued bool
	Count    int64
}

// Reset empties the record, and keeps its room unless that is large.
func (e *Effects) Reset() {
	clear(e.Calls)
	*e = Effects{Clock: e.Clock, Calls: e.Calls[:0], Nested: e.Nested}
	if cap(e.Calls) > keptCalls {
		e.Calls, e.Nested = nil, nil
	}
	clear(e.Nested)
}

// elapsed returns how long the steps have taken so far, or 0 if they are not timed.
func (e *Effects) elapsed() time.Duration {
	if e == nil {
		return 0
	}
	return e.lastLap - e.began
}

func (e *Effects) addStep(step *Step, call *command.Call, reply *resp.Writer) {
	e.Users = call.State.Users
	e.addLookups(call.Lookups)
	if step.Blocked == nil && !step.IsHeld {
		e.addCall(Call{Spec: step.Spec, Args: step.Args}, reply.Bytes()[step.ReplyStart:])
	}
	e.finished = len(e.Calls)
}

func (e *Effects) addAnswered(call *Call) {
	e.Calls = append(e.Calls, *call)
	e.finished = len(e.Calls)
}

// dropUnfinished forgets the calls of a step that is to begin again.
func (e *Effects) dropUnfinished() { e.Calls = slices.Delete(e.Calls, e.finished, len(e.Calls)) }

func (e *Effects) addPart(part *command.Call, replyStart int) {
	e.addLookups(part.Lookups)
	if part.Denied != nil {
		e.addDenial(part.Denied, part.IsQueued())
	}
	var reply []byte
	if part.Reply != nil {
		reply = part.Reply.Bytes()[replyStart:]
	}
	if part.IsQueued() {
		e.addCall(Call{Spec: part.Spec, Args: part.Args, IsQueued: true, ReplyEnd: part.Reply.Len()}, reply)
		return
	}
	code := resp.ErrorCode(reply)
	if code != "" {
		e.nestedError = bytes.Clone(bytes.TrimSuffix(reply, []byte("\r\n")))
	}
	if e.Nested == nil {
		e.Nested = map[Nested]int64{}
	}
	e.Nested[Nested{part.Spec, code, part.IsRejected()}]++
}

func (e *Effects) addCall(call Call, reply []byte) {
	now := e.Clock()
	call.Took, e.lastLap = now-e.lastLap, now
	call.ErrorCode = resp.ErrorCode(reply)
	call.IsPassedOn = e.nestedError != nil && bytes.HasPrefix(reply, e.nestedError)
	e.Calls, e.nestedError = append(e.Calls, call), nil
}

func (e *Effects) addLookups(lookups command.Lookups) {
	e.Hits += int64(lookups.Hits)
	e.Misses += int64(lookups.Misses)
}

func (e *Effects) addDenial(denial *acl.Denial, isQueued bool) {
	object := strings.Clone(denial.Object[:min(len(denial.Object), DeniedTextBytes)])
	latest := Denial{acl.Denial{Reason: denial.Reason, User: denial.User, Object: object}, isQueued, 1}
	same := slices.IndexFunc(e.Denials, func(d Denial) bool { return d.Denial == latest.Denial && d.IsQueued == isQueued })
	if same >= 0 {
		latest.Count += e.Denials[same].Count
		e.Denials = slices.Delete(e.Denials, same, same+1)
	} else if len(e.Denials) == KeptDenials {
		e.EarlierDenials[e.Denials[0].Reason] += e.Denials[0].Count
		e.Denials = slices.Delete(e.Denials, 0, 1)
	}
	e.Denials = append(e.Denials, latest)
}
