package monitoring

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// onSmallDisk returns a command that mounts a file system of some MiB, which only it and
// its children see, and then runs the arguments that are appended to it.
func onSmallDisk(t *testing.T, dir string, size int) string {
	mount := fmt.Sprintf(`unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=%dm tmpfs "$0" && exec "$@"' '%s'`, size, dir)
	must(t, os.MkdirAll(dir, 0o700))
	if exec.Command("sh", "-c", mount+" true").Run() != nil {
		realredis.Missing(t, "unshare, with user namespaces,")
	}
	return mount
}

// giveSmallDisk returns a function that finds a path of the running node's directory.
func giveSmallDisk(t *testing.T, node *harness.Node, size int) (inside func(name string) string) {
	wrap(t, node, "exec "+onSmallDisk(t, node.Dir, size)+` "$@"`)
	return func(name string) string {
		return filepath.Join("/proc", strconv.Itoa(node.Pid()), "root", node.Dir, name)
	}
}

// grow adds some MiB to the data, and next to nothing to the log.
func grow(node *harness.Node, size int) {
	for i := range size {
		node.Do("SETRANGE", "k"+strconv.Itoa(i), strconv.Itoa(limits.MiB-1), "x")
	}
}

func TestASnapshotThatDoesNotFitGivesItsSpaceBack(t *testing.T) {
	w := newWatched(t, 1)
	node := w.Nodes[0]
	inside := giveSmallDisk(t, node, 31)
	w.Start()
	grow(node, 40)
	if _, err := node.Try("RAFT.SNAPSHOT"); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("the snapshot gives %v", err)
	}
	for range 10 { // the log needs new segments
		node.Do("SET", "more", strings.Repeat("x", 100_000))
	}
	if left, err := os.ReadDir(inside("snapshots")); err != nil || len(left) > 0 {
		t.Errorf("it has left %v: %v", left, err)
	}
	w.awaitMetric(node, "disk_free_bytes", 20*limits.MiB, 30*limits.MiB)
	w.awaitMetric(node, "disk_total_bytes", 31*limits.MiB, 31*limits.MiB)
	w.awaitMetric(node, "snapshot_failures_total", 1, 1)
	awaitStatus(t, node, 0, `DISK-FREE\n.* \d\dM\n`, `n1: its disk is nearly full, with \d\dM left`)
	w.await(node, "", "/status.json", http.StatusOK, fmt.Sprintf(`"limitBytes":%d,"isFull":true`, 31*limits.MiB))
	node.Do("FLUSHALL")
	node.Do("RAFT.SNAPSHOT")
}

func TestANodeStartsOnADiskThatItsUnfinishedSnapshotHasFilled(t *testing.T) {
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	node.Do("SET", "k", "kept")
	node.Kill()
	saved := filepath.Join(t.TempDir(), "saved")
	must(t, os.Rename(node.Dir, saved))
	must(t, os.MkdirAll(filepath.Join(saved, "snapshots/2-9-1.tmp"), 0o700))
	node.Env = append(node.Env, "SAVED="+saved, "DIR="+node.Dir)
	const fill = `cp -R "$SAVED/." "$DIR" && ! cat /dev/zero >"$DIR/snapshots/2-9-1.tmp/state.bin"`
	wrap(t, node, "exec "+onSmallDisk(t, node.Dir, 31)+` sh -c '`+fill+` && exec "$0" "$@"' "$@"`)
	node.Start()
	if got := node.Do("GET", "k").Text; got != "kept" {
		t.Errorf("the key has %q", got)
	}
}

func TestAFollowerWithNoRoomForTheLeadersSnapshotTakesItLater(t *testing.T) {
	w := newWatched(t, 1)
	w.Start()
	leader := w.Nodes[0]
	grow(leader, 8)
	for range 100 { // more than the log keeps
		leader.Do("INCR", "n")
	}
	leader.Do("RAFT.SNAPSHOT")
	follower := w.Add("--join", leader.PeerAddr)
	inside := giveSmallDisk(t, follower, 16)
	leader.Pause()
	follower.Start()
	must(t, os.WriteFile(inside("ballast"), make([]byte, 10*limits.MiB), 0o600))
	leader.Resume()
	harness.Eventually(t, "the snapshot to fail", func() error {
		if !strings.Contains(follower.Log(), "no space left") {
			return errors.New("it has not")
		}
		return nil
	})
	if free := follower.InfoInt("disk_free_bytes"); free < 5*limits.MiB || follower.InfoInt("snapshot_failures") == 0 {
		t.Errorf("%d bytes are free, or no failure is counted", free)
	}
	must(t, os.Remove(inside("ballast")))
	w.Converge()
}

func TestABackupThatDoesNotFitLeavesNothing(t *testing.T) {
	w := newWatched(t, 1)
	w.Start()
	grow(w.Nodes[0], 4)
	dir := t.TempDir()
	cmd := exec.Command("sh", "-c", onSmallDisk(t, dir, 2)+` sh -c '! "$TOOL" backup "$DIR/file" && [ -z "$(ls -A "$DIR")" ]'`)
	cmd.Env = harness.Environ("TOOL="+harness.ToolBinary(t), "DIR="+dir, "LATCHKEY_ADDR="+w.Nodes[0].Addr)
	if output, status := harness.Run(t, cmd); status != 0 || !strings.Contains(output, "no space left") {
		t.Errorf("the backup has succeeded, or has left a file: %s", output)
	}
}
