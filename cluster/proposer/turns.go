package proposer

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

// heavyWork is the work of its last request from which a connection takes turns.
const heavyWork = command.BatchWork / 64

// takeTurns moves the heavy submissions of a queue behind the others, and returns how many may go
// in one batch: all the light ones, and the oldest heavy ones that are likely to fit. A heavy one
// is a connection's, which submits nothing else meanwhile, so no order that matters is changed.
func takeTurns(queue []submission) (ready int) {
	if !slices.ContainsFunc(queue, submission.isHeavy) {
		return len(queue)
	}
	var heavy []submission
	for _, s := range queue {
		if s.isHeavy() {
			heavy = append(heavy, s)
		} else {
			queue[ready] = s
			ready++
		}
	}
	copy(queue[ready:], heavy)
	for work := 0; ready < len(queue) && work < command.BatchWork; ready++ {
		work += queue[ready].request.Work
	}
	return ready
}

func (s submission) isHeavy() bool { return s.request.Work >= heavyWork && !s.hadTurn }
