package scenarios

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// patient keeps a loaded machine from causing the elections that a test forbids.
var patient = []string{"--election-timeout", "2s"}

func TestAnswersDelayedPastAnElectionConfirmNoRead(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{})
	// The old leader is slow to doubt itself, so it still believes that it leads.
	old := c.Nodes[0]
	old.Stop()
	old.Flags = append(old.Flags, "--election-timeout", "20s")
	c.Start()
	c.Lead(old)
	old.Do("SET", "k", "old")
	token := old.Do("LOCK.ACQUIRE", "job", "first", "600000").Text
	others := c.Others(old)

	for _, other := range others {
		c.Block(other, old)
	}
	time.Sleep(100 * time.Millisecond) // their answers to two more probes are held up
	c.Isolate(old)
	successor := c.LeaderAmong(others...)
	successor.Do("SET", "k", "new")
	successor.Do("LOCK.BREAK", "job")

	conn := old.Dial(t)
	conn.Send("GET", "k")
	conn.Send("LOCK.CHECK", "job", token)
	time.Sleep(50 * time.Millisecond)
	c.Heal()
	is(t, conn.Receive(), `"new"`)
	is(t, conn.Receive(), "(integer) 0")
}

func TestTheLeaderDiesBetweenCommitAndReply(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{Flags: []string{"--election-timeout", "1s"}})
	leader := c.Leader()
	asked, witness := c.Followers()[0], c.Followers()[1]
	conn := asked.Dial(t)
	is(t, conn.Do("INCR", "n"), "(integer) 1")
	c.Block(leader, asked)
	conn.Send("INCR", "n")
	harness.Eventually(t, "the commit", func() error {
		if got := witness.Do("GET", "n").Text; got != "2" {
			return fmt.Errorf("n is %s", got)
		}
		return nil
	})
	leader.Kill()
	is(t, conn.Receive(), "(integer) 2")
	is(t, conn.Do("INCR", "n"), "(integer) 3")
}

// From level 2 it is kept out, unless the nodes that could tell are down.
func TestANodeFromAnOldDiskImageIsUsedAtOnce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3, "--max-level", "1")
	node := c.Followers()[0]
	node.Do("INCR", "n")
	node.Stop()
	image := copyDir(t, node.Dir)
	for round := range 2 { // the second run must not take the first one's entries for its own
		node.Start()
		conn := node.Dial(t)
		conn.Send("GET", "n")
		is(t, conn.Receive(), fmt.Sprintf(`"%d"`, 1+3*round))
		for i := range 3 {
			is(t, conn.Do("INCR", "n"), fmt.Sprintf("(integer) %d", 2+3*round+i))
		}
		c.Converge()
		node.Kill()
		node.Dir = copyDir(t, image)
	}
	node.Start()
	is(t, node.Do("INCR", "n"), "(integer) 8")
	c.Converge()
}

func TestAPipelineTakesEffectInOrder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	conn, other := c.Followers()[0].Dial(t), c.Followers()[1]
	_, err := conn.Write([]byte("GET k\r\nSET k v\r\nBLPOP q 0\r\nSET done 1\r\n"))
	must(t, err)
	is(t, conn.Receive(), "(nil)")
	is(t, conn.Receive(), "OK")
	is(t, other.Do("MGET", "k", "done"), `["v", (nil)]`)
	other.Do("RPUSH", "q", "job")
	is(t, conn.Receive(), `["q", "job"]`)
	is(t, conn.Receive(), "OK")
	is(t, other.Do("GET", "done"), `"1"`)
}

func TestLongAFollowerThatIsCutOffOrFlapsCausesNoElection(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{Flags: []string{"--election-timeout", "1s"}})
	leader := c.Leader()
	flaky, steady := c.Followers()[0], c.Followers()[1]
	term := leader.InfoInt("raft_term")
	for _, fault := range []func(){
		func() { c.Block(leader, flaky) },
		func() { c.Block(flaky, leader) },
		func() { c.Isolate(flaky) },
		func() { c.Reject(flaky, leader) },
	} {
		fault()
		for start := time.Now(); time.Since(start) < 3*time.Second; time.Sleep(20 * time.Millisecond) {
			steady.Do("INCR", "n")
		}
		c.Heal()
		flaky.Do("GET", "n")
	}
	if now := c.Leader().InfoInt("raft_term"); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestLongAFollowerCatchesUpWithOneInstallUnderFullLoad(t *testing.T) {
	harness.Long(t)
	c := harness.Start(t, 3, append(patient, "--snapshot-bytes", "100000")...)
	leader, behind := c.Leader(), c.Followers()[0]
	behind.Kill()
	fill(leader, 200_000)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	client := leader.Client(t)
	for range 16 {
		writers.Go(func() {
			for value := strings.Repeat("x", 1000); ctx.Err() == nil; {
				if err := client.Set(context.Background(), "hot", value, 0).Err(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for before := leader.InfoInt("raft_applied_index"); leader.InfoInt("raft_applied_index") < before+100; {
		time.Sleep(10 * time.Millisecond)
	}
	leader.Do("RAFT.SNAPSHOT")
	behind.Start()
	is(t, behind.Do("DBSIZE"), "(integer) 200001")
	stop()
	writers.Wait()
	c.Converge()
	if installs := strings.Count(behind.Log(), "Installed remote snapshot"); installs != 1 {
		t.Errorf("it took %d installs", installs)
	}
}

func TestMembersChangeDuringAPartition(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 5, rig.Options{Flags: []string{"--request-timeout", "3s"}})
	old := c.Leader()
	ally, majority := c.Followers()[0], c.Followers()[1:]
	c.Isolate(old, ally)
	// Were the two to remove two of the others, they would be a majority too.
	for _, other := range majority[:2] {
		if reply, err := old.Try("RAFT.REMOVE", other.ID); err == nil {
			t.Fatalf("a minority has removed %s: %s", other.ID, reply)
		}
	}
	leader := c.LeaderAmong(majority...)
	harness.Eventually(t, "the removal", func() error { _, err := leader.Try("RAFT.REMOVE", old.ID); return err })
	if reply, err := ally.Try("SET", "k", "minority"); err == nil {
		t.Fatalf("the minority has taken a write: %s", reply)
	}
	c.Heal()
	if status := old.Wait(); status != 0 {
		t.Errorf("the removed node exited with %d", status)
	}
	c.Ready()
	c.Converge()
	if voters := ally.InfoInt("raft_voters"); voters != 4 {
		t.Errorf("there are %d voters", voters)
	}
}

func TestLongAKilledLeaderIsReplacedBeforeAnyTimeout(t *testing.T) {
	harness.Long(t)
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, size, "--election-timeout", "3s")
			timeouts := func() (count int) {
				for _, node := range c.Nodes {
					count += strings.Count(node.Log(), "heartbeat timeout reached")
				}
				return count
			}
			before, term := timeouts(), c.Leader().InfoInt("raft_term")
			const kills = 3
			for range kills {
				follower := c.Followers()[0]
				follower.Kill() // which deposes nobody
				c.Start()
				c.Leader().Kill()
				follower.Do("INCR", "n")
				c.Start()
			}
			if elections := c.Leader().InfoInt("raft_term") - term; elections != kills || timeouts() != before {
				t.Errorf("%d kills took %d elections and %d timeouts", kills, elections, timeouts()-before)
			}
		})
	}
}
