package pipeline

import (
	"errors"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

var errFrozen = errors.New(string(command.ErrFrozen))

// takeBackHeld returns how many of the steps that have run are answered: those before the first
// whose slot was frozen. The rest stay in the run, where each that was not held keeps its reply as an Answer.
func (p *Pipeline) takeBackHeld(ran []fsm.Step) (answered int) {
	first := slices.IndexFunc(ran, func(s fsm.Step) bool { return s.IsHeld })
	if first < 0 {
		return len(ran)
	}
	for i := len(ran) - 1; i >= first; i-- {
		step := &ran[i]
		start := step.ReplyStart
		if !step.IsHeld {
			*step = fsm.Step{Answer: string(p.conn.Reply.Bytes()[start:]), Posted: step.Posted}
		}
		step.IsHeld = false
		p.conn.Reply.Truncate(start)
	}
	p.isHeld = true
	return first
}

// mayBeHeldForAnySlot reports whether a command must end its run. Steps pass one that is held, which does
// no harm while they are in other slots. But a FLUSHALL would then delete what was written behind it.
func (p *Pipeline) mayBeHeldForAnySlot(spec *command.Spec, args []string) bool {
	return p.shared.Settings.Shards() != nil && p.shared.Table.ActsOnAllSlots(spec, args)
}

// AwaitMove returns once the move that is under way is settled. Several cluster clients never
// send a command again, so they are not told to until a run has waited for the request timeout.
// The waits for the log, before and after, count towards that too.
func (p *Pipeline) AwaitMove() error {
	p.isHeld = false
	defer func() {
		if p.IsEmpty() {
			p.heldUntil = time.Time{}
		}
	}()
	if p.heldUntil.IsZero() {
		p.heldUntil = time.Now().Add(p.timeLeft())
	}
	if !time.Now().Before(p.heldUntil) {
		return errFrozen
	}
	return p.WaitForCluster(func(time.Duration) error {
		select {
		case <-p.shared.Settings.MoveSettled():
			return nil
		case <-time.After(time.Until(p.heldUntil)):
		case <-p.shared.Stopping.Done():
		}
		return errFrozen
	})
}
