// Package pipeline has one connection's commands run by the state machine, and answers them in order.
//
// The commands that have arrived together are gathered into a run. A run of reads is served
// at one read index, and a run with a write goes through the log, as a whole unless it is slow. The state
// machine writes the replies and records the other effects, and the connection's own goroutine then
// acts on those: it counts and logs the calls, settles the login, and delivers messages.
package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/blocking"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/socket"
	"github.com/latchkey-kv/latchkey/server/stats"
)

const (
	// RunBytes ends a run, so that one long pipeline takes turns with the other connections.
	RunBytes = 256 * limits.KiB
	// RunSteps is the most commands in a run.
	RunSteps = 1024
	// restingSteps is the most that a quiet connection keeps room for.
	restingSteps = 32
)

// Shared is what the pipelines of a node have in common.
type Shared struct {
	Node     Node
	Table    *command.Table
	Settings *settings.Live
	Waits    *blocking.Waits
	Cores    Cores
	// Stopping ends when the server begins to stop.
	Stopping context.Context

	lastTicket atomic.Uint64
}

// Session is who sends the commands. It is called on the connection's own goroutine.
type Session interface {
	// Caller is the user by whose rights the state machine is to judge a command.
	Caller() acl.ID
	// SettleLogin is called once the replica has had all that was acknowledged before the login.
	// It gets the users as they were then, or nil for the present ones.
	SettleLogin(users *acl.Users)
	// Tracker returns nil unless the client caches keys.
	Tracker() fsm.Tracker
	// Touches reports whether the client's reads count as uses of their keys.
	Touches() bool
	// Witness returns nil unless the node has a client that has sent MONITOR.
	Witness() fsm.Witness
}

// Pipeline is the commands of one connection. Only that connection's goroutine may use it.
type Pipeline struct {
	// DB is the database of the commands to come, and StaleReads lets their reads skip the leader.
	DB         int
	StaleReads bool
	Waiter     *blocking.Waiter

	shared   *Shared
	conn     *socket.Conn
	session  Session
	recorder *stats.Recorder

	// steps is what is left of the run, and args holds their arguments. request has those that are running.
	steps        []fsm.Step
	request      fsm.Request
	args         []string
	bytes, reads int
	writes       bool
	budget       budget
	turns        turns
	// replyEnds is where each reply ends within that of a transaction, while the replies are held.
	replyEnds []int

	// failure is what the commands that were received behind a failed one get.
	failure error
	waited  waited
	// blockedUntil is when the run's last step gives up, once it has blocked with a timeout.
	blockedUntil time.Time
	// isHeld means that the run's first step waits for a move of its slot, and heldUntil is when that gives up.
	isHeld    bool
	heldUntil time.Time
	// isDisplaced means that the step has a place in the queue of a lock that is moving, and so may yet be granted.
	isDisplaced bool

	done     chan error
	onResult func(error)
}

// New returns the Pipeline of a new connection.
func New(shared *Shared, conn *socket.Conn, session Session, recorder *stats.Recorder) *Pipeline {
	p := &Pipeline{Waiter: shared.Waits.NewWaiter(conn), shared: shared, conn: conn, session: session, recorder: recorder}
	p.turns.writes = RunSteps
	p.budget = budget{request: &p.request, account: conn.Account, settings: shared.Settings}
	p.request.Reply, conn.Reply.Meter = &conn.Reply, p.budget.grow
	p.request.Effects = &fsm.Effects{Clock: recorder.Uptime}
	p.request.Hooks = fsm.Hooks{Registrar: p.Waiter, Budget: &p.budget, Mailbox: conn.Mailbox}
	p.done = make(chan error, 1)
	p.onResult = func(err error) { p.done <- err }
	return p
}

// Next returns the next request that has arrived in full, if any. Its slice is valid until
// the run has ended and Next is called again.
func (p *Pipeline) Next(isLoggedIn bool) (args []string, err error) {
	if p.IsEmpty() {
		clear(p.args)
		p.args = p.args[:0]
	}
	start, live := len(p.args), p.shared.Settings
	bounds := resp.Bounds{ArgBytes: int(live.Get().MaxStringBytes), RequestBytes: live.RequestBytes(), Unauthenticated: !isLoggedIn}
	p.args, err = p.conn.Parser.Next(p.args, bounds)
	return p.args[start:len(p.args):len(p.args)], err
}

// IsEmpty reports whether the run has no steps.
func (p *Pipeline) IsEmpty() bool { return len(p.steps) == 0 }

// Drained notes that every whole request received so far has been answered. If part of
// another has come, the pipeline goes on, and so does its failure.
func (p *Pipeline) Drained() {
	p.waited = waited{}
	if p.conn.Parser.Buffered() == 0 {
		p.failure = nil
	}
}

// IsOversized reports whether Shrink would free much.
func (p *Pipeline) IsOversized() bool {
	return max(cap(p.steps), cap(p.request.Effects.Calls), cap(p.args)/8) > restingSteps
}

// Shrink gives back the room of an empty run.
func (p *Pipeline) Shrink() {
	p.steps, p.request.Steps, p.request.Effects.Calls, p.args = nil, nil, nil, nil
}

// NewTicket returns a serial under which a command can leave something in the state machine.
func (p *Pipeline) NewTicket() ticket.Serial { return ticket.Serial(p.shared.lastTicket.Add(1)) }

// Add adds a command for the state machine to the run.
func (p *Pipeline) Add(spec *command.Spec, args []string) {
	cmd := fsm.Command{Args: args}
	if spec.Cancel != nil {
		cmd.Ticket = p.NewTicket()
	}
	p.add(spec, cmd)
}

// AddInternal is Add for a command that the node sends on the client's behalf.
func (p *Pipeline) AddInternal(args []string, serial ticket.Serial) {
	p.add(p.shared.Table.Named(args[0]), fsm.Command{Args: args, Ticket: serial})
}

func (p *Pipeline) add(spec *command.Spec, cmd fsm.Command) {
	isWrite := spec.Has(command.Write)
	if (p.writes || isWrite) && p.reads >= p.readsAmongWrites() {
		p.Execute()
	}
	cmd.DB, cmd.User = p.DB, p.session.Caller()
	if spec.MayChangeLocks() && p.shared.Settings.Level().Has(level.Origins) {
		cmd.Address = p.conn.RemoteAddress()
	}
	// In one entry with a push, a blocking pop would pass the clients that already wait.
	// On a shard, it must not block behind a step that is held.
	if spec.Has(command.Blocking) && (p.shared.Settings.Shards() != nil || (p.writes && p.shared.Waits.AnyOn(spec, cmd))) {
		p.Execute()
	}
	if isWrite {
		p.writes = true
	} else {
		p.reads++
	}
	p.addStep(fsm.Step{Command: cmd, Spec: spec}, cmd.Bytes())
	if spec.Has(command.Blocking) || p.mayBeHeldForAnySlot(spec, cmd.Args) {
		p.Execute()
	}
}

// readsAmongWrites bounds the reads in a run that has writes. Their replies cannot be sent,
// or postponed, until the run's last write has been applied.
func (p *Pipeline) readsAmongWrites() int {
	const plannedReplyBytes = 4 * limits.MiB
	if p.shared.Settings.Pool.IsTight() {
		return 1
	}
	return int(p.shared.Settings.Memory.Reply() / plannedReplyBytes)
}

func (p *Pipeline) addStep(step fsm.Step, bytes int) {
	p.steps = append(p.steps, step)
	p.bytes += bytes
	if p.bytes >= RunBytes || len(p.steps) >= RunSteps {
		p.Execute()
	}
}

// Answer gives a reply that needs no state machine, after those of the run.
func (p *Pipeline) Answer(write func(*resp.Writer)) {
	reply := &p.conn.Reply
	start := reply.Len()
	write(reply)
	if p.IsEmpty() {
		p.conn.FlushIfLarge()
		return
	}
	text := string(reply.Bytes()[start:])
	reply.Truncate(start)
	p.addStep(fsm.Step{Answer: text}, len(text))
}

// Record counts a command that the node has answered by itself. If MONITOR or SLOWLOG is to show
// it, it takes its turn behind the steps of the run.
func (p *Pipeline) Record(call fsm.Call) {
	if !p.IsEmpty() && (p.session.Witness() != nil || p.recorder.IsSlow(call.Took)) {
		p.addStep(fsm.Step{Command: fsm.Command{DB: p.DB}, Answered: new(call)}, 0)
	} else {
		p.recordAnswered(p.DB, &call)
	}
}

func (p *Pipeline) recordAnswered(db int, call *fsm.Call) {
	p.recorder.Ran(call)
	if witness := p.session.Witness(); witness != nil {
		witness.Answered(db, *call)
	}
}

// Fail is Answer with an error.
func (p *Pipeline) Fail(err command.Error) {
	p.Answer(func(*resp.Writer) { p.WriteError(err) })
}

// WriteError writes an error straight after the replies so far, and counts it. It sends nothing.
func (p *Pipeline) WriteError(err command.Error) {
	start := p.conn.Reply.Len()
	p.conn.Reply.Error(string(err))
	p.recorder.Replied(p.conn.Reply.Bytes()[start:])
}

// EditInternal is AddInternal in a run of its own, and lets edit change the reply before any of
// that is sent. The reply begins at start, and those of a transaction's commands end at ends.
func (p *Pipeline) EditInternal(args []string, serial ticket.Serial, edit func(start int, ends []int)) {
	p.Execute()
	start := p.conn.Reply.Len()
	p.conn.IsHeld, p.budget.isHeld = true, true
	p.AddInternal(args, serial)
	p.Execute()
	edit(start, p.replyEnds)
	p.conn.IsHeld, p.budget.isHeld, p.replyEnds = false, false, nil
}
