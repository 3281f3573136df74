package scenarios

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// slack is how much a change of leader may lengthen a TTL on a loaded machine. What
// these tests look for is several times that.
const slack = time.Second

func setWithTTL(node *harness.Node, key string, ttl time.Duration) lease {
	return begin(ttl, func(millis string) { node.Do("SET", key, "v", "PX", millis) })
}

func TestSteppedWallClocksMoveNoDeadline(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{})
	node := c.Nodes[0]
	l := setWithTTL(node, "k", 30*time.Minute)
	for _, by := range []time.Duration{time.Hour, -2 * time.Hour} {
		c.StepClock(by, c.Leader())
		c.Lead(c.Followers()[0])
		l.check(t, slack, pttl(node, "k"))
		for _, other := range c.Nodes {
			c.StepClock(by-time.Until(c.WallClock(other)).Round(time.Hour), other)
		}
		harness.Eventually(t, "TIME to follow all the clocks", func() error {
			if off := number(t, node.Do("TIME").Items[0]) - c.WallClock(node).Unix(); max(off, -off) > 60 {
				return fmt.Errorf("it is %d s off", off)
			}
			return nil
		})
		l.check(t, slack, pttl(node, "k"))
	}
}

func TestANodeThatJoinsAnIdleClusterAndLeadsMovesNoDeadline(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1)
	first := c.Nodes[0]
	l := setWithTTL(first, "k", time.Hour)
	time.Sleep(3 * slack)
	newcomer := c.Add("--join", first.PeerAddr)
	c.Start()
	harness.Eventually(t, "its vote", func() error { _, err := first.Try("RAFT.TRANSFER", newcomer.ID); return err })
	l.check(t, slack, pttl(newcomer, "k"))
}

func TestAShortTTLOnAnIdleClusterLastsItsLength(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3, patient...)
	node := c.Followers()[0]
	before := node.InfoInt("raft_commit_index")
	time.Sleep(time.Second)
	if written := node.InfoInt("raft_commit_index") - before; written > 3 {
		t.Errorf("an idle cluster wrote %d entries", written)
	}
	conn := node.Dial(t)
	l := begin(50*time.Millisecond, func(millis string) { conn.Do("SET", "k", "v", "PX", millis) })
	for left := int64(0); left != -2; {
		l.check(t, 0, func() (reply resp.Value) { reply = conn.Do("PTTL", "k"); left = number(t, reply); return reply })
	}
}

func TestAKeySeenExpiredStaysGone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{})
	leader := c.Leader()
	leader.Do("SET", "k", "v", "PX", "100")
	for !leader.Do("GET", "k").Null {
		time.Sleep(time.Millisecond)
	}
	leader.Kill()
	is(t, c.Leader().Do("GET", "k"), "(nil)")
	c.Kill()
	c.StepClock(-time.Hour, c.Nodes...)
	c.Start()
	is(t, leader.Do("GET", "k"), "(nil)")
}

func TestAReplayADayLaterCountsTheDowntimeAndNoMore(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{})
	node := c.Nodes[0]
	node.Do("SET", "extended", "v", "EX", "3600")
	node.Do("EXPIRE", "extended", strconv.Itoa(48*3600))
	node.Do("SET", "short", "v", "EX", "3600")
	time.Sleep(time.Second) // in which the wall clocks are found to agree, if they were not at once
	c.Kill()
	c.StepClock(24*time.Hour, c.Nodes...)
	c.Start()
	is(t, node.Do("MGET", "extended", "short"), `["v", (nil)]`)
	if hours := float64(number(t, node.Do("TTL", "extended"))) / 3600; hours < 23.9 || hours > 24.1 {
		t.Errorf("%.2f hours are left, want 24", hours)
	}
}

// The node that stayed up has an old term's clock, which ran on through the outage.
// The restarted leader's did not, since the wall clocks tell it nothing.
func TestLongANodeThatStayedUpThroughAnOutageCutsNoLeaseShort(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{})
	stayed, restarted := c.Nodes[0], c.Nodes[1:]
	c.Isolate(stayed)
	for _, node := range restarted {
		node.Kill()
	}
	c.StepClock(-time.Hour, restarted[0])
	time.Sleep(5 * slack)
	for _, node := range restarted {
		node.Start()
	}
	leader := c.LeaderAmong(restarted...)
	l := setWithTTL(leader, "k", time.Minute)
	c.Heal()
	c.Lead(stayed)
	l.check(t, slack, pttl(stayed, "k"))
}

// fillToFallDue writes a million keys with one deadline, which is still to come.
// Filling a tenth shows how long to allow, and if that is too short it starts again.
func fillToFallDue(node *harness.Node) (due time.Time, sweptBefore int64) {
	const margin = 2 * time.Second
	began := time.Now()
	fill(node, 100_000, "EX", "3600")
	for allowance := 20 * time.Since(began); ; allowance = time.Since(began) * 3 / 2 {
		node.Do("FLUSHALL")
		began, sweptBefore = time.Now(), node.InfoInt("expired_keys")
		due = began.Add(allowance + margin)
		fill(node, 1_000_000, "PXAT", strconv.FormatInt(due.UnixMilli(), 10))
		if time.Until(due) > margin {
			return due, sweptBefore
		}
	}
}

func TestLongAMillionKeysFallDueAtOnce(t *testing.T) {
	harness.Long(t)
	c := harness.Start(t, 3, patient...)
	node := c.Followers()[0]
	term := node.InfoInt("raft_term")
	due, sweptBefore := fillToFallDue(node)
	is(t, node.Do("DBSIZE"), "(integer) 1000000")
	swept := func() int64 { return node.InfoInt("expired_keys") - sweptBefore }

	node.Do("LOCK.ACQUIRE", "job", "first", strconv.FormatInt(time.Until(due).Milliseconds()+20, 10))
	time.Sleep(time.Until(due) - time.Second)
	conn := node.Dial(t)
	number(t, conn.Do("LOCK.ACQUIRE", "job", "second", "60000", "WAIT", "60000"))
	if swept() == 1_000_000 {
		t.Error("the lock was handed over only after every key had been swept")
	}
	for !conn.Do("GET", "0").Null {
		time.Sleep(time.Millisecond)
	}
	is(t, conn.Do("MGET", "499999", "999999"), "[(nil), (nil)]")
	is(t, conn.Do("DBSIZE"), "(integer) 0")
	for target := int64(50_000); target <= 1_000_000; target += 50_000 {
		harness.Eventually(t, "the sweep", func() error {
			if n := swept(); n < target || n > 1_000_000 {
				return fmt.Errorf("%d are swept", n)
			}
			return nil
		})
	}
	if now := node.InfoInt("raft_term"); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}
