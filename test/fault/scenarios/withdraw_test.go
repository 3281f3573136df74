package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A large request fills a batch and needs a connection of its own, which the node cannot
// dial. So the node hears of a job, and the pop waits behind that batch.
func TestTheRetryOfABlockedCommandIsWithdrawnWithItsClient(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{})
	node, leader := c.Nodes[0], c.Nodes[1]
	c.Lead(leader)
	awaitBlocked := func(want int64) {
		harness.Eventually(t, fmt.Sprint(want, " clients to block"), func() error {
			if got := node.InfoInt("blocked_clients"); got != want {
				return fmt.Errorf("%d have", got)
			}
			return nil
		})
	}
	leaver, stayer, large, onlooker := node.Dial(t), node.Dial(t), node.Dial(t), node.Dial(t)
	onlooker.Do("READONLY")
	leaver.Send("BLPOP", "jobs", "0")
	awaitBlocked(1)
	stayer.Send("BLPOP", "jobs", "0")
	large.Send("BLPOP", "ahead", strings.Repeat("x", 1<<20), "0")
	awaitBlocked(3)

	c.Firewall(node, leader)
	c.Firewall(node, c.Nodes[2])
	leader.Do("RPUSH", "ahead", "first")
	leader.Do("RPUSH", "jobs", "only")
	harness.Eventually(t, "the node to hear of the job", func() error {
		if got := onlooker.Do("LLEN", "jobs"); got.Text != "1" {
			return fmt.Errorf("it has %s", got)
		}
		return nil
	})
	must(t, leaver.Close())
	c.Heal()
	is(t, stayer.Receive(), `["jobs", "only"]`)
}
