package command

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime/debug"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// Call is one run of one command, and all that its handler may touch.
type Call struct {
	Spec *Spec
	// Args starts with the name. The strings are slices of a whole log entry:
	// what is kept, other than by a container of datastructs, must be copied.
	Args  []string
	Reply *resp.Writer
	Keys  keyspace.View
	State *State
	At    *logical.Instant
	User  acl.ID
	// Ticket is what the command may leave waiting in the state machine.
	Ticket ticket.ID

	// Blocked is set by a handler that has no reply yet.
	Blocked *Block
	// Denied is set if the user lacked a right, and the handler was not run.
	Denied *acl.Denial
	// Lookups is zero for a write.
	Lookups Lookups
	// AfterPart, if set, is shown each call that has run as part of this one, at
	// any depth, and where its reply starts. It is set on one replica only.
	AfterPart func(part *Call, replyStart int)

	parent     *Call // the transaction, script or guard that this call is part of
	random     rand.PCG
	children   uint64
	steps      int    // see spend
	lastSought string // see find
	exceeded   Error  // see exceed
	// replyLimit, unless it is 0, bounds the reply that a script gets, even of a write.
	replyLimit int64
}

// Block says what a command that has not replied is waiting for.
type Block struct {
	// Queued means that the state machine holds the call's ticket, and that
	// Observer.Woken will bring the reply. The other fields are then unused.
	Queued bool

	// Otherwise the client's node waits until one of Keys holds a Kind, and runs
	// the command again: with Retry as its arguments, if that is set. After
	// TimeoutMillis, if that is not 0, it replies with a null array.
	Keys          []string
	Kind          *keyspace.Kind
	Retry         []string
	TimeoutMillis int64
	// OnAnyChange runs it again also when one of Keys is deleted or holds another
	// kind, for a command that must then fail rather than go on waiting.
	OnAnyChange bool
}

// Seed sets the call's randomness, from its entry's seed and its place there.
func (c *Call) Seed(seed, position uint64) {
	// PCG's first outputs are alike for seeds that are alike, so spread them.
	const goldenRatio = 0x9e3779b97f4a7c15
	c.random.Seed(seed+position*goldenRatio, seed^(position*goldenRatio))
}

// Random returns a number from 0 to n-1, the same on every replica.
func (c *Call) Random(n int) int {
	scaled, _ := bits.Mul64(c.random.Uint64(), uint64(n))
	return int(scaled)
}

// CanBlock reports whether the command may wait. As part of another it may not.
func (c *Call) CanBlock() bool { return c.parent == nil }

// Fail ends the command with an error, in place of any reply that it has begun.
func (c *Call) Fail(err Error) { panic(err) }

// Failf is Fail with formatting.
func (c *Call) Failf(format string, args ...any) { panic(Errorf(format, args...)) }

// exceed is Fail because of a limit that Redis does not have. A script that the error ends
// is undone, since it was not written to expect it.
func (c *Call) exceed(err Error) {
	c.noteExceeded(err)
	c.Fail(err)
}

func (c *Call) noteExceeded(err Error) {
	for ; c != nil; c = c.parent {
		c.exceeded = err
	}
}

// failTooLong refuses a string that would go on past an offset.
func (c *Call) failTooLong(err Error, offset int64) {
	const redisStringBytes = 512 * limits.MiB
	if offset < redisStringBytes {
		c.exceed(err)
	}
	c.Fail(err)
}

// Run runs the command, which leaves one reply unless it blocks.
func (c *Call) Run() {
	if c.parent == nil && c.Spec.Has(Grows) && c.State.IsOutOfMemory() {
		c.Reply.Error(string(ErrOOM))
		return
	}
	start := c.Reply.Len()
	if c.parent == nil {
		c.guard(runIfPermitted)
	} else {
		c.guard(runIfRoom)
	}
	if c.parent != nil && c.AfterPart != nil {
		c.AfterPart(c, start)
	}
}

// Cancel runs the command's Cancel handler.
func (c *Call) Cancel() {
	if c.Spec.Cancel != nil {
		c.guard(c.Spec.Cancel)
	}
}

// child returns a call of another command as part of this one. Each child has
// randomness of its own, so one that a replica skips does not shift the others'.
func (c *Call) child(spec *Spec, args []string, reply *resp.Writer) *Call {
	c.Keys.Settle()
	c.children++
	child := &Call{Spec: spec, Args: args, Reply: reply, Keys: c.Keys, State: c.State, At: c.At, User: c.User, AfterPart: c.AfterPart, parent: c, replyLimit: c.replyLimit}
	child.Seed(c.random.Uint64(), c.children)
	return child
}

// guard runs a handler, and turns its failure, or its bug, into an error reply.
func (c *Call) guard(handler func(*Call)) {
	start, most := c.Reply.Len(), cmp.Or(c.replyLimit, limits.ReplyBytes)
	if !c.Spec.Has(Write) || c.replyLimit > 0 {
		defer c.Reply.SetLimit(c.Reply.SetLimit(int(most)))
	}
	defer func() {
		var failure Error
		switch cause := recover().(type) {
		case nil:
			if c.Reply.Full() {
				failure = cmp.Or(Error(c.Reply.Refusal()), ReplyTooLarge(most))
				c.noteExceeded(failure)
			}
		case Error:
			failure = cause
		default:
			c.State.Observer.Panicked(c.Spec.Name, fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			failure = errInternal
		}
		c.Keys.Settle()
		if failure != "" {
			c.Blocked = nil
			c.Reply.Truncate(start)
			limit := c.Reply.SetLimit(0)
			c.Reply.Error(string(failure))
			c.Reply.SetLimit(limit)
		}
	}()
	handler(c)
}
