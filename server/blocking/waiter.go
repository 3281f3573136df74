package blocking

import (
	"container/list"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// Client is the connection behind a Waiter. Any goroutine may call its methods, which must not wait.
type Client interface {
	// Interrupt says that its wait has ended.
	Interrupt()
	IsKilled() bool
	// HasLeft asks the system whether the client has closed its end.
	HasLeft() bool
}

// Waiter is one connection's place among the Waits. It is the Registrar of that connection's requests.
type Waiter struct {
	// Protocol and ConfirmsLogin describe the request that is about to run. ConfirmsLogin
	// is set if an anonymous step that gets through thereby becomes the default user's.
	Protocol      resp.Protocol
	ConfirmsLogin bool
	// Hooks are for the tries of a command that blocks in that request. Their Registrar is ignored.
	Hooks fsm.Hooks

	waits  *Waits
	client Client
	// registered is what Take returns, and waiting is guarded by the mutex of Waits.
	registered, waiting *Wait
}

// NewWaiter returns the Waiter of a new connection.
func (ws *Waits) NewWaiter(client Client) *Waiter { return &Waiter{waits: ws, client: client} }

// Register begins a wait, if the step has blocked.
func (wr *Waiter) Register(step *fsm.Step) {
	if step.Blocked == nil {
		return
	}
	w := &Wait{Step: fsm.Step{Command: step.Command, Spec: step.Spec}, Block: step.Blocked, waiter: wr, protocol: wr.Protocol}
	w.places = make(map[place]*list.Element, len(w.Block.Keys))
	if w.Block.Retry != nil {
		w.Step.Args = w.Block.Retry
	}
	w.Step.Args = slices.Clone(w.Step.Args)
	if wr.ConfirmsLogin && step.User == acl.Anonymous {
		w.Step.User = acl.Default
	}
	wr.registered = w
	wr.waits.add(w)
}

// ReadAgain ends the wait that the last read has begun, if any, since a change may have come before it.
func (wr *Waiter) ReadAgain() {
	if w := wr.registered; w != nil {
		wr.waits.mu.Lock()
		defer wr.waits.mu.Unlock()
		wr.waits.settle(w, Outcome{ReadAgain: true})
	}
}

// Take returns the wait that the last request has begun, or nil. It returns each wait once.
func (wr *Waiter) Take() (w *Wait) {
	w, wr.registered = wr.registered, nil
	return w
}

// IsWaiting reports whether the connection is blocked. Any goroutine may call it.
func (wr *Waiter) IsWaiting() bool {
	wr.waits.mu.Lock()
	defer wr.waits.mu.Unlock()
	return wr.waiting != nil
}

// Unblock ends the connection's wait with an error, or with nil as if by its timeout. It
// reports whether there was a wait. Any goroutine may call it.
func (wr *Waiter) Unblock(err error) bool {
	wr.waits.mu.Lock()
	defer wr.waits.mu.Unlock()
	w := wr.waiting
	if w != nil {
		wr.waits.settle(w, Outcome{Err: err, Withdrawn: true})
	}
	return w != nil
}

// Wait is a command that has blocked.
type Wait struct {
	// Step is the command as it is to be tried again.
	Step     fsm.Step
	Block    *command.Block
	waiter   *Waiter
	protocol resp.Protocol

	// The rest is guarded by the mutex of Waits.
	places map[place]*list.Element
	// trying means that the command is on its way through the log once more. The
	// wait cannot end before that try is known to have popped nothing.
	trying bool
	// postedBeforeTry is what the client's mailbox had counted when the last try began to run.
	// holdsMessages means that the client has been told to deliver no more than those for now.
	postedBeforeTry int64
	holdsMessages   bool
	// outcome is set when the wait ends, or is to end once it has stopped trying.
	outcome *Outcome
}

// Outcome is how a wait has ended. The zero Outcome is a timeout.
type Outcome struct {
	Reply []byte // of a try
	Token int64  // of a lock
	Err   error
	// ReadAgain means that what a blocked read is waiting for may be there, or that the command's slot is moving.
	ReadAgain bool
	// Withdrawn means that the state machine may still have the call queued.
	Withdrawn bool
}

// Outcome returns nil until the wait is over.
func (w *Wait) Outcome() *Outcome {
	w.waiter.waits.mu.Lock()
	defer w.waiter.waits.mu.Unlock()
	if w.trying {
		return nil
	}
	return w.outcome
}

// Deliverable returns how many of the messages that have been posted may go ahead of the reply.
// That leaves out what a try causes, such as the invalidation of the key that it pops.
func (w *Wait) Deliverable(posted int64) int64 {
	w.waiter.waits.mu.Lock()
	defer w.waiter.waits.mu.Unlock()
	w.holdsMessages = w.trying || (w.outcome != nil && w.outcome.Reply != nil)
	if w.holdsMessages {
		return w.postedBeforeTry
	}
	return posted
}

func (w *Wait) isTaker() bool { return w.Step.IsLogged() && w.Block.Share == nil }

func (w *Wait) claims() bool { return w.Block.Share != nil && w.Block.Share.Pool.Claims }
