package command

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime/debug"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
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
	State *state.State
	// Table has the commands of the state's level, which are those that this call can run as its parts.
	Table *Table
	At    *logical.Instant
	User  acl.ID
	// Address is the client's, if Spec.MayChangeLocks.
	Address string
	// Ticket is what the command may leave waiting in the state machine.
	Ticket ticket.ID

	// Blocked is set by a handler that has no reply yet.
	Blocked *Block
	// IsHeld is set if the call has had no effect, since its slot is frozen.
	IsHeld bool
	// Denied is set if the user lacked a right, and the handler was not run.
	Denied *acl.Denial
	// Lookups leaves out the keys that a write only changes.
	Lookups Lookups
	// AfterPart, if set, is shown each call that has run as part of this one, at
	// any depth, and where its reply starts. It is set on one replica only.
	AfterPart func(part *Call, replyStart int)

	// Toucher, if set, is told of the keys that the call reads. It is set on one replica only.
	Toucher Toucher

	// Parent is the transaction, script or guard that this call is part of, if any.
	Parent *Call
	// Exceeded is the last error that this call, or any part of it, has given to Exceed.
	Exceeded Error

	random         rand.PCG
	children       uint64
	steps          int            // see Spend
	work           int            // see Work
	answeringSteps int            // see IfAnswering
	ended          []lock.GrantID // see NoteEnded
	slot           slot.Slot      // see boundSlot
	lastSought     string         // see Find
	// replyLimit, unless it is 0, bounds the reply that a script gets, even of a write.
	replyLimit int64
	isGet      bool // see CountAsGet
	isRefused  bool // see RefusePart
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
	// Share is set for a command that waits as a member of a stream's group.
	Share *Share
}

// Share is what a blocked command would take of the entries that its group is yet to be given.
type Share struct {
	Pool Pool
	// Count is the most that it takes.
	Count int64
	// Supply counts those entries in a key's value, at least as far as is quick. If the group is
	// not there, the command must be run again to fail.
	Supply func(value keyspace.Value, now logical.Time) (entries int64, exists bool)
}

// Pool names the entries of a stream that some blocked commands compete for.
type Pool struct {
	Group string
	// Claims adds the pending entries that have been idle for MinIdleMillis. Such a pool grows with
	// time, and by changes that are not announced.
	Claims        bool
	MinIdleMillis int64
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

// RandomBits returns 64 random bits, the same on every replica.
func (c *Call) RandomBits() uint64 { return c.random.Uint64() }

// Has reports whether a change is in effect at the state's level.
func (c *Call) Has(change level.Change) bool { return c.State.Level.Has(change) }

// IsReplayed reports whether the call comes from a Redis that is being followed.
func (c *Call) IsReplayed() bool { return c.Parent != nil && c.Parent.Spec.Has(Replays) }

// IsQueued reports whether the call is one of a transaction's own commands, as
// opposed to one that is sent alone, or that a script makes.
func (c *Call) IsQueued() bool { return c.Parent != nil && c.Parent.Spec.Has(RunsTransaction) }

// IsInScript reports whether a script has made the call directly.
func (c *Call) IsInScript() bool { return c.Parent != nil && c.Parent.Spec.Has(RunsScript) }

// IsUnderScript reports whether a script has made the call, directly or through a guard.
func (c *Call) IsUnderScript() bool {
	return c.Parent != nil && (c.IsInScript() || c.Parent.IsUnderScript())
}

// IsRejected reports whether the call has got an error in place of being run.
func (c *Call) IsRejected() bool { return c.Denied != nil || c.isRefused }

// CanBlock reports whether the command may wait. As part of another it may not.
func (c *Call) CanBlock() bool { return c.Parent == nil }

// Fail ends the command with an error, in place of any reply that it has begun.
func (c *Call) Fail(err Error) { panic(err) }

// Failf is Fail with formatting.
func (c *Call) Failf(format string, args ...any) { panic(Errorf(format, args...)) }

// FailOn is Fail with the text of err, which must begin with a code. It does nothing if err is nil.
func (c *Call) FailOn(err error) {
	if err != nil {
		c.Fail(Error(err.Error()))
	}
}

// FailSubcommand is Fail with the syntax error of a subcommand.
func (c *Call) FailSubcommand() {
	c.Failf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.Args[1], c.Spec.Parent.Title())
}

// Exceed is Fail because of a limit that Redis does not have. If the error ends a script, the
// script is undone, since it was not written to expect that error.
func (c *Call) Exceed(err Error) {
	c.noteExceeded(err)
	c.Fail(err)
}

func (c *Call) noteExceeded(err Error) {
	for ; c != nil; c = c.Parent {
		c.Exceeded = err
	}
}

// Run runs the command, which leaves one reply unless it blocks.
func (c *Call) Run() {
	if c.Parent == nil && c.Spec.Has(Grows) && c.State.IsOutOfMemory() {
		c.recovering(refuseGrowth)
		return
	}
	start := c.Reply.Len()
	if c.Parent == nil {
		c.recovering(runIfPermitted)
	} else {
		c.recovering(runIfRoom)
	}
	if c.Parent != nil && c.AfterPart != nil {
		c.AfterPart(c, start)
	}
}

// Cancel runs the command's Cancel handler.
func (c *Call) Cancel() {
	if c.Spec.Cancel != nil {
		c.recovering(c.Spec.Cancel)
	}
}

// Child returns a call of another command as part of this one. Each child has
// randomness of its own, so one that a replica skips does not shift the others'.
func (c *Call) Child(spec *Spec, args []string, reply *resp.Writer) *Call {
	c.Keys.Settle()
	c.children++
	child := &Call{
		Spec: spec, Args: args, Reply: reply, Parent: c,
		Keys: c.Keys, State: c.State, Table: c.Table, At: c.At, User: c.User, Address: c.Address, replyLimit: c.replyLimit,
		AfterPart: c.AfterPart, Toucher: c.Toucher, slot: c.slot,
	}
	child.Seed(c.random.Uint64(), c.children)
	return child
}

// RefusePart answers a command that may not run as part of this one. Its spec is nil if it is unknown.
func (c *Call) RefusePart(spec *Spec, reply *resp.Writer, err Error) {
	start := reply.Len()
	reply.Error(string(err))
	if spec != nil && c.AfterPart != nil {
		c.AfterPart(&Call{Spec: spec, Reply: reply, Parent: c, isRefused: true}, start)
	}
}

// recovering runs a handler, and turns its failure, or its bug, into an error reply.
func (c *Call) recovering(handler func(*Call)) {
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
		c.Settle()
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
