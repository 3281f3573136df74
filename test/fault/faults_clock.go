package fault

import (
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func (i injection) clockStep() time.Duration {
	return oneOf(i.random, 2*time.Second, time.Minute, time.Hour) * oneOf[time.Duration](i.random, -1, 1)
}

// stepSomeClocks keeps a majority of the clocks right.
func (i injection) stepSomeClocks() string {
	node, by := i.victims()[0], i.clockStep()
	if len(i.skew) == len(i.members)/2 || (len(i.skew) > 0 && i.round.resizes) {
		return ""
	}
	i.skew[node] += by
	node.StepClock(by)
	return fmt.Sprintf("%s by %v", node.ID, by)
}

// stepAllClocks is for good, and overlaps no other fault but a change of members. If
// most clocks step forward during an outage, that cannot be told from a long outage, and
// deadlines do come early. So it waits until the cluster has taken note of the step.
func (i injection) stepAllClocks() string {
	i.endFaults()
	if !i.awaitRecovery() {
		return ""
	}
	by := i.clockStep()
	for _, machine := range i.Nodes() {
		machine.StepClock(by)
	}
	harness.Eventually(i.round.trial, "TIME to follow the wall clocks", func() error {
		i.tend()
		node := oneOf(i.random, i.expected()...)
		reply := i.ask(node, "TIME")
		if len(reply.Items) != 2 {
			return fmt.Errorf("%s has answered %q", node.ID, reply.Text)
		}
		told := time.Unix(int64(number(reply.Items[0].Text)), int64(number(reply.Items[1].Text))*int64(time.Microsecond))
		if off := node.WallClock().Sub(told); off.Abs() > 300*time.Millisecond {
			return fmt.Errorf("it is off by %v", off)
		}
		return nil
	})
	return fmt.Sprintf("by %v", by)
}
