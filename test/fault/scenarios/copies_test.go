package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// copyStopped stops a node and returns a copy of its directory.
func copyStopped(t *testing.T, node *harness.Node) string {
	node.Stop()
	return copyDir(t, node.Dir)
}

func TestAnOldCopyOfADirectoryIsKeptOut(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	a, b, c := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	latest, copied := b.Dir, copyStopped(t, b)
	cluster.Start()
	cluster.Lead(b) // so each of the others has met this run
	cluster.Converge()
	c.Kill()
	token := a.Do("LOCK.ACQUIRE", "job", "first", "600000").Text
	a.Pause()
	b.Kill()

	b.Dir = copied
	b.Launch()
	c.Start()
	exits(t, b, copied+" is an old copy", `node "n3" has seen`, "docs/operations.md")
	c.Kill()
	b.Launch() // with nobody to tell it
	exits(t, b, "an earlier start has found")

	b.Dir = latest
	a.Resume()
	cluster.Start()
	is(t, c.Do("LOCK.CHECK", "job", token), "(integer) 1")
	cluster.Converge()

	// It is still good for a new cluster.
	cluster.Kill()
	if output, status := harness.Run(t, exec.Command(harness.NodeBinary(t), "recover", "--dir", copied)); status != 0 {
		t.Fatalf("recover: %d, %s", status, output)
	}
	b.Dir = copied
	b.Start()
	is(t, b.Do("INCR", "n"), "(integer) 1")
}

func TestLongACopyOfARunningNodeIsKeptOut(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := harness.Start(t, 3)
	c.Converge()
	node, witness := c.Nodes[0], c.Nodes[1]
	node.Pause()
	copied := copyDir(t, node.Dir)
	node.Resume()
	id, then := recordsIn(t, copied)
	harness.Eventually(t, "a later generation to be seen", func() error {
		node.Do("INCR", "n")
		if _, now := recordsIn(t, witness.Dir); then.Knows(now.Seen[id.Nonce]) {
			return fmt.Errorf("%s has seen %v", witness.ID, now.Seen[id.Nonce])
		}
		return nil
	})
	node.Kill()
	node.Dir = copied
	node.Launch()
	exits(t, node, "is an old copy")
}

func recordsIn(t *testing.T, dir string) (identity.Identity, identity.Generations) {
	var record struct {
		Identity    identity.Identity
		Generations identity.Generations
	}
	for _, name := range []string{"identity.json", "generations.json"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, json.Unmarshal(content, &record))
	}
	return record.Identity, record.Generations
}

func TestStartsThatAreCutShortLockNoDirectoryOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	node := c.Nodes[0]
	node.Kill()
	for delay := range 20 {
		node.Launch()
		time.Sleep(time.Duration(delay) * 3 * time.Millisecond)
		node.Kill()
	}
	must(t, os.WriteFile(filepath.Join(node.Dir, "generations.json.new"), []byte(`{"genera`), 0o600))
	node.Start()
	is(t, node.Do("INCR", "n"), "(integer) 1")

	node.Dir = copyStopped(t, node) // as when it moves to another disk
	node.Start()
	is(t, node.Do("INCR", "n"), "(integer) 2")
	c.Converge()
}

// No node can tell a copy if it has been down since the copy was made.
func TestANodeThatIsToldToEraseWhatItHasAppliedStops(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	a, b, c := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	cluster.Converge()
	c.Kill()
	copied := copyStopped(t, b)
	b.Start()
	a.Do("LOCK.ACQUIRE", "job", "first", "600000")
	for range 50 { // more entries than the others will log
		a.Do("INCR", "n")
	}
	lostTerm := a.InfoInt("raft_term")
	a.Pause()
	b.Kill()

	b.Dir = copied
	b.Start()
	c.Start()
	for c.InfoInt("raft_term") <= lostTerm+1 { // so that their log is the one to prevail
		cluster.Lead(b)
		cluster.Lead(c)
	}
	c.Do("LOCK.ACQUIRE", "job", "second", "600000")
	b.Kill()
	a.Resume()
	exits(t, a, "has told this node to erase entry", "old copy", a.Dir)
}
