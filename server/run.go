package server

import (
	"errors"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	// A run ends at runBytes of requests or runSteps, so that one long pipeline
	// takes turns with the other connections.
	runBytes = 256 * limits.KiB
	runSteps = 1024
	// replyChunkBytes is how much of replies is built before some is sent.
	replyChunkBytes = 256 * limits.KiB
	// restingSteps is the most that a quiet connection keeps room for.
	restingSteps = 32
)

// run is the commands of a connection that are executed together.
type run struct {
	fsm.Request
	args         []string // holds the steps' arguments
	bytes, reads int
	writes       bool
	// last is the name of the latest command.
	last string

	// failure is what the commands that were received behind a failed one get.
	failure error
	waited  waited
	// wait is set when the last step has blocked, and timeout is when it gives up.
	wait    *wait
	timeout time.Time
	// wantedRoom is what the reply of a postponed read needs.
	wantedRoom int
	// began is when the step, or the part of it, that is running now began.
	began time.Duration
	// partError is the last error that the running script has had from a command.
	partError []byte

	done     chan error
	onResult func(error)
}

func (r *run) init(c *conn) {
	r.Reply, r.BeforeStep, r.AfterStep, r.AfterPart = &c.reply, c.beforeStep, c.afterStep, c.afterPart
	r.done = make(chan error, 1)
	r.onResult = func(err error) { r.done <- err }
}

// parse returns the next request, whose slice is valid until the run has ended
// and parse is called again.
func (r *run) parse(parser *resp.Parser, bounds resp.Bounds) (args []string, err error) {
	if len(r.Steps) == 0 {
		clear(r.args)
		r.args = r.args[:0]
	}
	start := len(r.args)
	r.args, err = parser.Next(r.args, bounds)
	return r.args[start:len(r.args):len(r.args)], err
}

// drained notes that every whole request received so far has been answered. If part of
// another has come, the pipeline goes on, and so does its failure.
func (r *run) drained(hasPart bool) {
	if r.waited = (waited{}); !hasPart {
		r.failure = nil
	}
}

func (r *run) isOversized() bool { return cap(r.Steps) > restingSteps || cap(r.args) > 8*restingSteps }

func (r *run) shrink() { r.Steps, r.args = nil, nil }

// ridingReads bounds the reads in a run that has writes. Their replies cannot be sent,
// or held back, until its last write has been applied.
func (s *Server) ridingReads() int {
	const plannedReplyBytes = 4 * limits.MiB
	if s.pool.IsTight() {
		return 1
	}
	return int(s.config.Memory.Reply() / plannedReplyBytes)
}

// addStep adds a command for the state machine to the run.
func (c *conn) addStep(spec *command.Spec, cmd fsm.Command) {
	r, isWrite := &c.run, spec.Has(command.Write)
	if (r.writes || isWrite) && r.reads >= c.server.ridingReads() {
		c.execute()
	}
	if cmd.DB, cmd.User = c.db, c.login.caller(); spec.Cancel != nil && cmd.Ticket == 0 {
		cmd.Ticket = c.server.newTicket()
	}
	// In one entry with a push, a blocking pop would pass those who already wait.
	if r.writes && spec.Has(command.Blocking) && c.server.waits.anyOn(spec, cmd) {
		c.execute()
	}
	r.Steps, r.bytes = append(r.Steps, fsm.Step{Command: cmd, Spec: spec}), r.bytes+cmd.Bytes()
	if r.writes = r.writes || isWrite; !isWrite {
		r.reads++
	}
	if spec.Has(command.Blocking) || r.isFull() {
		c.execute()
	}
}

func (r *run) isFull() bool { return r.bytes >= runBytes || len(r.Steps) >= runSteps }

// answer gives a reply that needs no state machine, after those of the run.
func (c *conn) answer(write func(*resp.Writer)) {
	r, start := &c.run, c.reply.Len()
	write(&c.reply)
	if len(r.Steps) == 0 {
		c.flushIfLarge()
		return
	}
	text := string(c.reply.Bytes()[start:])
	c.reply.Truncate(start)
	if r.Steps, r.bytes = append(r.Steps, fsm.Step{Answer: text}), r.bytes+len(text); r.isFull() {
		c.execute()
	}
}

func (c *conn) flushIfLarge() {
	if c.reply.Len() >= replyChunkBytes && !c.isSplicing() {
		c.flush()
	}
}

// execute gives every step of the run its reply, and begins a new run.
func (c *conn) execute() {
	c.changeSubscriptions()
	r := &c.run
	steps := r.Steps
	if len(steps) == 0 {
		return
	}
	for len(r.Steps) > 0 {
		c.runSteps()
		r.waited.byCommand = 0
		if w := r.wait; w != nil && c.await(w) {
			r.Steps, r.writes = []fsm.Step{w.step}, false
		}
	}
	clear(steps)
	r.Steps, r.bytes, r.reads, r.writes, r.timeout = steps[:0], 0, 0, false, never
	c.flushIfLarge()
}

// runSteps takes the steps off the run as they are answered.
func (c *conn) runSteps() {
	r := &c.run
	err := r.failure
	if err == nil && !r.writes {
		err = c.read()
	}
	if err == nil && len(r.Steps) > 0 {
		if r.writes {
			c.noteWrites()
		}
		err = c.propose()
	}
	if r.Postponed {
		c.resumePostponed()
		return
	}
	if err != nil {
		c.failSteps(err)
	}
	r.Steps, c.memory.step = nil, nil
}

// read runs steps at one read point. It leaves those that must ride in the log.
func (c *conn) read() error {
	r, node := &c.run, c.server.node
	point := c.readPoint
	if c.staleReads {
		c.needsLeader.Store(false)
		point = node.StalePoint
	}
	at, err := point()
	for premature := false; err == nil && !premature && len(r.Steps) > 0; {
		var ran int
		ran, premature = node.Read(&r.Request, at, replyChunkBytes)
		r.Steps = r.Steps[ran:]
		if r.Postponed {
			c.resumePostponed()
			premature = false
		}
		if c.flushIfLarge(); c.killed.Load() {
			r.Steps = nil
		}
	}
	return err
}

// failSteps answers the run with an error. Clients resend whole pipelines, so
// what has been received behind it must not take effect either.
func (c *conn) failSteps(err error) {
	for i := range c.run.Steps {
		step, start := &c.run.Steps[i], c.reply.Len()
		if step.Spec == nil {
			c.reply.Raw(step.Answer)
			continue
		}
		c.reply.Error(err.Error())
		c.server.stats.Replied(c.reply.Bytes()[start:])
		c.server.stats.Rejected(step.Spec.Name)
		if errors.Is(err, cluster.ErrUncertain) || step.Spec.Has(command.Internal) {
			c.cancel(step)
		}
	}
	c.failWhatFollows()
}

func (c *conn) failWhatFollows() {
	if c.server.node.IsCutOff() {
		c.Dismiss()
	}
	if c.run.failure == nil {
		c.run.failure = cluster.ErrTryAgain
		c.catchUp()
	}
}

// cancel gives up whatever a step may have left under its ticket.
func (c *conn) cancel(step *fsm.Step) {
	if step.Ticket == 0 {
		return
	}
	// The arguments' slice is about to be used again.
	undo := fsm.Command{Args: append([]string(nil), step.Args...), DB: step.DB, User: step.User, Ticket: step.Ticket, Cancel: true}
	if step.Spec.Has(command.Internal) {
		undo.Args = connection.WatchArgs()
	}
	c.server.node.Insist(undo)
}

// isOutage reports whether an error comes of having no leader or no majority.
func isOutage(err error) bool {
	return errors.Is(err, cluster.ErrTryAgain) || errors.Is(err, cluster.ErrUncertain)
}

// confirm waits for a read point, for a command of the server's that needs one.
func (c *conn) confirm() command.Error { return errorOf(c.catchUpReplica()) }
