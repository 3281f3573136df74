package server

import (
	"container/list"
	"errors"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// wait is a command that has blocked. The first four fields never
// change, and the others are guarded by the mutex of waits.
type wait struct {
	conn *conn
	// step is the command as it is to be tried again.
	step     fsm.Step
	block    *command.Block
	protocol resp.Protocol

	places map[place]*list.Element
	// trying means that the command is on its way through the log once more. The
	// wait cannot end before that is known to have popped nothing.
	trying bool
	// outcome is set when the wait ends, or is to end once it has stopped trying.
	outcome *outcome
}

// outcome is how a wait has ended. The zero outcome is a timeout.
type outcome struct {
	reply []byte // of a try
	token int64
	err   error
	// readAgain means that what a blocked read is waiting for may be there.
	readAgain bool
	// withdrawn means that the state machine may still have the call queued.
	withdrawn bool
}

var errUnblocked = errors.New("UNBLOCKED client unblocked via CLIENT UNBLOCK")

// await answers the step that has blocked, or reports that it must be read again.
func (c *conn) await(w *wait) (readAgain bool) {
	end := c.sleep(w)
	c.run.wait = nil
	if end.readAgain {
		return true
	}
	if c.gone || errors.Is(end.err, cluster.ErrWithdrawn) {
		c.Kill()
	}
	// A node that is stopping leaves the place for the owner to take over elsewhere.
	if w.block.Queued && (end.withdrawn || c.killed.Load()) && !c.server.isStopping() {
		c.cancel(&w.step)
	}

	start := c.reply.Len()
	switch {
	case end.reply != nil:
		c.reply.Raw(string(end.reply))
	case end.err != nil:
		c.reply.Error(end.err.Error())
	case end.token != 0:
		c.reply.Int(end.token)
	case w.block.Queued:
		c.reply.Null()
	default:
		c.reply.NullArray()
	}
	c.account(w.step.Spec, w.step.Args, 0, c.reply.Bytes()[start:])
	if isOutage(end.err) {
		c.failWhatFollows()
	}
	return false
}

// sleep waits in a read of the socket, which is how a client is seen to leave.
func (c *conn) sleep(w *wait) outcome {
	waits, r := &c.server.waits, &c.run
	if millis := w.block.TimeoutMillis; millis > 0 && r.timeout.IsZero() {
		r.timeout = time.Now().Add(time.Duration(millis) * time.Millisecond)
	}
	c.parser.Shrink() // for a long wait, it must not count against maxmemory-clients
	for late := false; ; {
		if !c.dismissed.Load() { // else the replies wait for the end of the pipeline
			c.flush()
		}
		leaving := true
		switch {
		case c.dismissed.Load() && w.block.Queued:
			waits.end(w, outcome{err: cluster.ErrUncertain, withdrawn: true})
		case c.dismissed.Load():
			waits.end(w, outcome{err: cluster.ErrTryAgain})
		case late || c.gone || c.killed.Load():
			waits.end(w, outcome{withdrawn: true})
		default:
			leaving = false
		}
		if end := waits.outcomeOf(w); end != nil {
			end.readAgain = end.readAgain && !leaving
			return *end
		}
		if leaving || c.parser.Buffered() >= c.server.requestBytes() {
			late = c.doze(r.timeout, leaving) || late
		} else {
			late = c.receive(r.timeout)
		}
	}
}

// doze is receive for when nothing more may be read.
func (c *conn) doze(deadline time.Time, ignoreDeadline bool) (timedOut bool) {
	var timeout <-chan time.Time
	if !deadline.IsZero() && !ignoreDeadline {
		timeout = time.After(time.Until(deadline))
	}
	if c.interrupted.Swap(false) {
		return false
	}
	select {
	case <-c.alarm:
		return false
	case <-timeout:
		return true
	}
}
