package scenarios

import (
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	rewrites     = 24
	rewriteBytes = 16 * limits.MiB
)

func rewriteLargeKey(node *harness.Node) {
	value := strings.Repeat("x", rewriteBytes)
	for range rewrites {
		node.Do("SET", "large", value)
	}
}

// holdsLittle checks that a node has never had most of the rewrites in memory at once.
func holdsLittle(t *testing.T, node *harness.Node, when string) {
	t.Helper()
	kib := peakKiB(t, node)
	t.Logf("%s, %s has had %d MiB", when, node.ID, kib/limits.KiB)
	if kib*limits.KiB > rewrites*rewriteBytes*3/4 {
		t.Error("that is too much")
	}
}

func TestLongEntriesThatWaitToBeAppliedStayOnDisk(t *testing.T) {
	harness.Long(t)
	c := harness.Start(t, 3, patient...)
	leader := c.Leader()
	busy := c.Others(leader)[0]
	fill(leader, 100_000)
	_, err := busy.Dial(t).Write([]byte(strings.Repeat("KEYS *nope*\r\n", 4000)))
	must(t, err)
	rewriteLargeKey(leader)
	holdsLittle(t, busy, "busy with reads")
}

func TestLongCatchingUpAndReplayingLoadFewLargeEntriesAtOnce(t *testing.T) {
	harness.Long(t)
	c := harness.Start(t, 3, append(patient, "--snapshot-bytes", strconv.Itoa(2*rewrites*rewriteBytes))...)
	leader := c.Leader()
	other, behind := c.Others(leader)[0], c.Others(leader)[1]
	behind.Kill()
	rewriteLargeKey(leader)
	other.Kill()
	c.Start()
	c.Converge()
	holdsLittle(t, leader, "sending the log")
	holdsLittle(t, behind, "catching up")
	holdsLittle(t, other, "replaying")
}
