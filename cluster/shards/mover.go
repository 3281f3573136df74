package shards

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// The pause between two moves is restFactor times what the first took to send, up to longestRest.
// It trades the speed of a move for the p99 of the shard's other clients.
const restFactor, longestRest = 8, 50 * time.Millisecond

// complaintInterval is how often a failure that goes on is logged.
const complaintInterval = time.Minute

// move takes the next step of the shard's order, whenever there is one, until ctx ends.
func (a *Agent) move(ctx context.Context) {
	target := caller{Agent: a}
	var complained time.Time
	for ctx.Err() == nil {
		var err error
		switch s, began := a.state.Load(), time.Now(); {
		case s.Outgoing != nil:
			err = a.send(ctx, &target, s)
			sched.Sleep(ctx, min(restFactor*time.Since(began), longestRest))
		case len(s.Order.Slots) > 0:
			// Frozen slots would be unavailable for as long as the target is.
			if _, err = target.call(s.Order.To, ping); err == nil {
				err = a.do(shards.Freeze)
			}
		default:
			a.awaitChange(ctx)
		}
		if err != nil && sched.Sleep(ctx, retryInterval) && time.Since(complained) > complaintInterval {
			complained = time.Now()
			a.config.Logger.Warn("a move of slots is held up, and will be tried again", "reason", err)
		}
	}
}

// send gives the target the pieces that it lacks, and settles the move by its decision.
func (a *Agent) send(ctx context.Context, target *caller, s *shard.State) error {
	out, move, pieces := s.Outgoing, strconv.FormatUint(s.Moves, 10), shard.Pieces(s.Outgoing.Parcel)
	for next := 0; ctx.Err() == nil; {
		reply, err := target.call(out.Owner, shards.Receive, string(s.Self), move, strconv.Itoa(int(out.First)), strconv.Itoa(int(out.Last)),
			strconv.FormatUint(out.Epoch, 10), strconv.Itoa(len(pieces)), strconv.Itoa(next), pieces[next])
		if err != nil {
			return err
		}
		if len(reply.Items) != 3 {
			return fmt.Errorf("the target answers %.64q", reply.Text)
		}
		if decision := reply.Items[0].Text; decision != strconv.Itoa(int(shard.Undecided)) {
			return a.do(shards.Settle, move, decision, reply.Items[2].Text)
		}
		if next, err = strconv.Atoi(reply.Items[1].Text); err != nil || next < 0 || next >= len(pieces) {
			return fmt.Errorf("the target has %.64q of %d pieces", reply.Items[1].Text, len(pieces))
		}
	}
	return ctx.Err()
}
