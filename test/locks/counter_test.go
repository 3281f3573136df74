package locks

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// increment adds one to a file that nothing but the lock guards, and records the
// sum. The work is done by a child that ignores SIGTERM. If $PAUSE outlasts the
// lease and that child is not killed, it writes a stale sum.
const increment = `exec latchkey run counter --ttl 3s --wait 2m -- sh -c '
	trap "" TERM
	(
		read n <counter
		sleep 0.01
		echo reading
		sleep $PAUSE
		echo $((n + 1)) >counter.$$
		mv counter.$$ counter
		echo $((n + 1)) $LATCHKEY_TOKEN >>journal
	) & wait $!'`

type counterRace struct {
	dir     string
	addrs   []string
	leaving atomic.Bool
	// mishap is sent to the next runner that starts, once its command has read the counter.
	mishap           chan syscall.Signal
	begun, succeeded atomic.Int64
	stopped, killed  atomic.Int64
}

func TestLongTwentyRunnersLoseNoUpdate(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const runners, rounds = 20, 2
	harness.ToolBinary(t) // its build must not count against the first runs
	cluster := rig.Start(t, 3, rig.Options{})
	race := &counterRace{dir: t.TempDir(), addrs: cluster.Addrs(), mishap: make(chan syscall.Signal, 2*rounds)}
	if err := os.WriteFile(filepath.Join(race.dir, "counter"), []byte("0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	finish := func() { race.leaving.Store(true); running.Wait() }
	defer finish()
	for i := range runners {
		running.Go(func() { t.Run(fmt.Sprint("runner ", i), race.keepRunning) })
	}
	progress := func() {
		t.Helper()
		goal := race.succeeded.Load() + runners
		harness.Eventually(t, "the counter to go on", func() error {
			if done := race.succeeded.Load(); done < goal {
				return fmt.Errorf("%d of %d runs have succeeded", done, goal)
			}
			return nil
		})
	}
	for round := range rounds {
		race.mishap <- []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL}[round%2]
		progress()
		cluster.Leader().Kill()
		progress()
		cluster.Start()
		cluster.Isolate(cluster.Leader())
		progress()
		cluster.Heal()
		cluster.Isolate(cluster.Followers()[0])
		progress()
		cluster.Heal()
	}
	finish()
	race.check(t)
	cluster.Converge()
}

func (c *counterRace) keepRunning(t *testing.T) {
	for !c.leaving.Load() {
		var mishap syscall.Signal
		pause := "0"
		select {
		case mishap = <-c.mishap:
			pause = "5"
		default:
		}
		first := rand.IntN(len(c.addrs))
		cmd := shell(t, increment, slices.Concat(c.addrs[first:], c.addrs[:first])...)
		cmd.Dir, cmd.Env = c.dir, append(cmd.Env, "PAUSE="+pause)
		r := launch(t, cmd)
		c.begun.Add(1)
		if r.line() == "reading\n" && mishap != 0 {
			c.befall(r, mishap)
		}
		switch output, status := r.end(); {
		case status == 0:
			c.succeeded.Add(1)
		case status != 70 && mishap != syscall.SIGKILL:
			t.Errorf("status %d: %s", status, output)
		}
	}
}

func (c *counterRace) befall(r *runner, mishap syscall.Signal) {
	r.signal(mishap)
	if mishap == syscall.SIGKILL {
		c.killed.Add(1)
		return
	}
	c.stopped.Add(1)
	time.Sleep(6 * time.Second) // past the lease, and past the command's pause
	r.signal(syscall.SIGCONT)
}

// check relies on this: of two runs that overlap, the later writes a sum that is
// no higher than one already written.
func (c *counterRace) check(t *testing.T) {
	journal, err := os.ReadFile(filepath.Join(c.dir, "journal"))
	if err != nil {
		t.Fatal(err)
	}
	var lines, lastSum, lastToken int64
	for line := range strings.Lines(string(journal)) {
		var sum, token int64
		if _, err := fmt.Sscan(line, &sum, &token); err != nil || sum <= lastSum || token <= lastToken {
			t.Fatalf("an update was lost: %q follows %d %d", line, lastSum, lastToken)
		}
		lines, lastSum, lastToken = lines+1, sum, token
	}
	t.Logf("the counter is %d after %d runs, of which %d succeeded, %d were stopped and %d killed",
		lastSum, c.begun.Load(), c.succeeded.Load(), c.stopped.Load(), c.killed.Load())
	if lines < c.succeeded.Load() || lastSum > c.begun.Load() || c.stopped.Load() == 0 || c.killed.Load() == 0 {
		t.Errorf("the journal has %d lines, which does not fit", lines)
	}
}
