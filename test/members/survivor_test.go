package members

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// lastEntry returns the term and the index by which the guide ranks survivors.
func lastEntry(t *testing.T, info harness.Info) []int {
	t.Helper()
	term, termErr := strconv.Atoi(info["raft_last_log_term"])
	index, indexErr := strconv.Atoi(info["raft_last_log_index"])
	if termErr != nil || indexErr != nil {
		t.Fatalf("there is no last entry in %v", info)
	}
	return []int{term, index}
}

func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, item fs.DirEntry, err error) error {
		if err != nil || item.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheSurvivorWithEveryWriteHasTheLatestLastEntry(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 5)
	behind, complete := c.Nodes[0], c.Nodes[1]
	behind.Flags = append(behind.Flags, "--log-store", "bolt")
	c.Start()
	behind.Do("SET", "n", "0")
	behind.Do("RAFT.SNAPSHOT")
	behind.Kill()
	for range 20 {
		complete.Do("INCR", "n")
	}
	c.Kill()
	recoverNode := func(node *harness.Node, flags ...string) string {
		output, status := harness.Run(t, exec.Command(harness.NodeBinary(t), append([]string{"recover", "--dir", node.Dir}, flags...)...))
		if status != 0 {
			t.Fatalf("recover %v: %d, %s", flags, status, output)
		}
		return output
	}

	last := map[*harness.Node][]int{}
	for _, node := range []*harness.Node{behind, complete} {
		before := filesOf(t, node.Dir)
		last[node] = lastEntry(t, harness.ParseInfo(recoverNode(node, "--dry-run")))
		if !maps.Equal(before, filesOf(t, node.Dir)) {
			t.Errorf("the dry run has changed the files of %s", node.ID)
		}
		node.Start()
		awaitVoters(t, c, 5)
		if running := lastEntry(t, node.Info("raft")); !slices.Equal(running, last[node]) {
			t.Errorf("%s ends at %v by INFO, and at %v by the dry run", node.ID, running, last[node])
		}
	}
	if slices.Compare(last[complete], last[behind]) <= 0 {
		t.Fatalf("the node with every write ends at %v, and the other at %v", last[complete], last[behind])
	}
	c.Kill()
	recoverNode(complete)
	complete.Start()
	expect(t, complete, "n", "20")
}
