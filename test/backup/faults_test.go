package backup

import (
	"bytes"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// The backup of this many elements has about 50 chunks.
const elements = 200_000

// pauseMidRestore starts a restore, and freezes the tool with some of it staged.
func pauseMidRestore(t *testing.T, cluster *harness.Cluster, file string) (*harness.Process, *bytes.Buffer) {
	node := cluster.Leader()
	for range 20 {
		node.Do("FLUSHALL")
		node.Do("SET", "k", "before")
		start, output := node.InfoInt("raft_applied_index"), new(bytes.Buffer)
		cmd := tool(t, cluster, "restore", "--force", file)
		cmd.Stdout, cmd.Stderr = output, output
		restore := harness.Spawn(t, cmd)
		for node.InfoInt("raft_applied_index") < start+4 && restore.Running() {
		}
		restore.Signal(syscall.SIGSTOP)
		if node.InfoInt("raft_applied_index") < start+30 && restore.Running() {
			expect(t, node.Dial(t), `["k"]`, "KEYS *")
			return restore, output
		}
		restore.Signal(syscall.SIGCONT)
		restore.Wait()
	}
	t.Fatal("the restore was never caught halfway")
	return nil, nil
}

func TestFaultsInMidRestore(t *testing.T) {
	t.Parallel()
	cluster, file := harness.Start(t, 3), filepath.Join(t.TempDir(), "backup")
	pushNumbers(t, cluster.Nodes[0].Dial(t), "list", elements)
	run(t, cluster, 0, "Saved 1 key", "backup", file)
	finishes := func(restore *harness.Process, output *bytes.Buffer) {
		t.Helper()
		if restore.Signal(syscall.SIGCONT); restore.Wait() != 0 {
			t.Fatalf("the restore failed: %s", output)
		}
		cluster.Start()
		conn := cluster.Nodes[0].Dial(t)
		expect(t, conn, `["list"]`, "KEYS *")
		expect(t, conn, "(integer) 200000", "LLEN list")
		expect(t, conn, `"150000"`, "LINDEX list 150000")
		cluster.Converge()
	}

	t.Log("the leader is killed")
	restore, output := pauseMidRestore(t, cluster, file)
	cluster.Leader().Kill()
	finishes(restore, output)

	t.Log("every node restarts from a snapshot")
	restore, output = pauseMidRestore(t, cluster, file)
	for _, node := range cluster.Nodes {
		node.Do("RAFT.SNAPSHOT")
	}
	cluster.Kill()
	cluster.Start()
	finishes(restore, output)

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Log("the tool gets", signal)
		restore, output = pauseMidRestore(t, cluster, file)
		restore.Signal(signal)
		if restore.Signal(syscall.SIGCONT); restore.Wait() == 0 {
			t.Fatalf("the restore went on: %s", output)
		}
		expect(t, cluster.Nodes[0].Dial(t), `["k"]`, "KEYS *")
	}
	run(t, cluster, 0, "Restored", "restore", "--force", file)
}
