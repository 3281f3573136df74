package contents

import (
	"math"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// MoveDeadline returns a deadline on a clock that is some milliseconds ahead. 0, for none, stays 0.
func MoveDeadline(deadline logical.Unix, millis int64) logical.Unix {
	if deadline == 0 {
		return 0
	}
	by := logical.Unix(millis)
	return max(min(deadline, math.MaxInt64-max(by, 0))+by, 1)
}

// MovingDeadlines returns a Visitor that shows v the deadlines of fields as MoveDeadline gives them.
func MovingDeadlines(v Visitor, millis int64) Visitor { return mover{v, millis} }

type mover struct {
	Visitor
	millis int64
}

func (m mover) TimedHashField(field, value string, deadline logical.Unix) {
	m.Visitor.TimedHashField(field, value, MoveDeadline(deadline, m.millis))
}
