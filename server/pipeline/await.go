package pipeline

import (
	"errors"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/blocking"
	"github.com/latchkey-kv/latchkey/server/local"
)

// await answers the step that has blocked, or else puts it back in the run to be read again.
func (p *Pipeline) await(w *blocking.Wait) {
	end := p.sleep(w)
	if end.ReadAgain {
		p.steps, p.isDisplaced = []fsm.Step{w.Step}, w.Block.Queued
		return
	}
	if p.conn.IsGone() || errors.Is(end.Err, cluster.ErrWithdrawn) {
		p.conn.Kill()
	}
	// A node that is stopping leaves the place in the queue, for its owner to take over elsewhere.
	if w.Block.Queued && (end.Withdrawn || p.conn.IsKilled()) && p.shared.Stopping.Err() == nil {
		p.cancel(&w.Step)
	}

	p.conn.DeliverUpTo(w.Deliverable(p.conn.Mailbox.Posted()))
	reply := &p.conn.Reply
	start := reply.Len()
	switch {
	case end.Reply != nil:
		reply.Raw(string(end.Reply))
	case end.Err != nil:
		reply.Error(end.Err.Error())
	case end.Token != 0:
		reply.Int(end.Token)
	case w.Block.Queued:
		reply.Null()
	default:
		reply.NullArray()
	}
	p.recorder.Ran(&fsm.Call{Spec: w.Step.Spec, Args: w.Step.Args, ErrorCode: resp.ErrorCode(reply.Bytes()[start:])})
	if local.IsOutage(end.Err) {
		p.FailWhatFollows()
	}
}

// sleep returns once a wait has ended. Meanwhile it delivers messages, and watches for the client to leave.
func (p *Pipeline) sleep(w *blocking.Wait) blocking.Outcome {
	conn := p.conn
	if millis := w.Block.TimeoutMillis; millis > 0 && p.blockedUntil.IsZero() {
		p.blockedUntil = time.Now().Add(time.Duration(millis) * time.Millisecond)
	}
	conn.Parser.Shrink() // so that a long wait does not count against maxmemory-clients
	for isLate := false; ; {
		if !conn.IsDismissed() { // else the replies wait for the end of the pipeline
			conn.FlushUpTo(w.Deliverable(conn.Mailbox.Posted()))
		}
		isLeaving := conn.IsDismissed() || isLate || conn.IsGone() || conn.IsKilled()
		if isLeaving {
			p.Waiter.Unblock(p.errorOnLeaving(w))
		}
		switch end := w.Outcome(); {
		case end != nil && end.ReadAgain && isLeaving:
			return blocking.Outcome{Err: p.errorOnLeaving(w)}
		case end != nil:
			return *end
		case isLeaving: // a try is in flight
			conn.Pause(time.Time{})
		default:
			isLate = conn.Await(p.blockedUntil)
		}
	}
}

// errorOnLeaving returns what ends a wait that cannot go on. It is nil for a timeout.
func (p *Pipeline) errorOnLeaving(w *blocking.Wait) error {
	switch {
	case !p.conn.IsDismissed():
		return nil
	case w.Block.Queued:
		return cluster.ErrUncertain
	case p.shared.Stopping.Err() != nil:
		return stoppingError{}
	}
	return cluster.ErrTryAgain
}

// stoppingError is ErrTryAgain from a node that is stopping.
type stoppingError struct{}

func (stoppingError) Error() string {
	return "TRYAGAIN this node is stopping, and the command was not applied"
}

func (stoppingError) Unwrap() error { return cluster.ErrTryAgain }
