package monitoring

import (
	"bufio"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// logToPipe sends a node's log to a pipe, and returns the end to read.
func logToPipe(t *testing.T, node *harness.Node) *os.File {
	path := filepath.Join(t.TempDir(), "log")
	must(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDWR, 0) // which waits for no writer
	must(t, err)
	t.Cleanup(func() { reader.Close() })
	wrap(t, node, `exec "$@" 2>'`+path+`'`)
	return reader
}

// floodLog has a node log more than a pipe and its own queue hold.
func floodLog(node *harness.Node) {
	for range 20 {
		node.Do("EVAL", "for i = 1, 100 do redis.log(redis.LOG_WARNING, ARGV[1]) end", "0", strings.Repeat("x", 1000))
	}
}

func readUntil(t *testing.T, log *os.File, text string) {
	t.Helper()
	_ = log.SetReadDeadline(time.Now().Add(harness.Patience))
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	t.Fatalf("the log lacks %q", text)
}

func TestTheReaderOfTheLogCannotStopAnElection(t *testing.T) {
	w := newWatched(t, 3)
	leader, unread, orphaned := w.Nodes[0], w.Nodes[1], w.Nodes[2]
	stopped, gone := logToPipe(t, unread), logToPipe(t, orphaned)
	w.Start()
	w.Lead(leader)
	must(t, gone.Close())
	floodLog(orphaned)
	floodLog(unread)
	leader.Kill()
	for _, node := range w.Up() {
		node.Do("INCR", "n")
		w.awaitMetric(node, "log_lines_dropped_total", 100, math.MaxInt)
		if dropped := node.InfoInt("log_lines_dropped"); dropped < 100 {
			t.Errorf("%s counts %d dropped lines", node.ID, dropped)
		}
	}
	readUntil(t, stopped, "lines of this log were dropped")
}

func TestANodeOutlivesAHangUpAndStopsThoughItsLogIsNotRead(t *testing.T) {
	w := newWatched(t, 1)
	node := w.Nodes[0]
	log := logToPipe(t, node)
	w.Start()
	must(t, syscall.Kill(node.Pid(), syscall.SIGHUP))
	readUntil(t, log, "ignoring SIGHUP")
	floodLog(node)
	node.Stop()
}

// holdLoading makes the next start of a node wait for its snapshot, until the returned
// function lets it find that the file is damaged.
func holdLoading(t *testing.T, node *harness.Node) (release func()) {
	node.Do("SET", "k", "v")
	node.Do("RAFT.SNAPSHOT")
	node.Kill()
	paths, _ := filepath.Glob(filepath.Join(node.Dir, "snapshots", "*", "state.bin"))
	must(t, os.Remove(paths[0]))
	must(t, syscall.Mkfifo(paths[0], 0o600))
	return func() {
		pipe, err := os.OpenFile(paths[0], os.O_WRONLY, 0)
		must(t, err)
		must(t, pipe.Close())
	}
}

func TestANodeIsNotHealthyWhileItLoadsItsSnapshot(t *testing.T) {
	w := newWatched(t, 2)
	node := w.Nodes[0]
	node.Start()
	w.await(node, "", "/healthz", http.StatusOK) // though it waits for the other founder
	w.Start()
	release := holdLoading(t, node)
	node.Start()
	if status, body := w.get(node, "", "/healthz"); status != http.StatusServiceUnavailable {
		t.Errorf("/healthz gives %d: %s", status, body)
	}
	release()
	if status := node.Wait(); status != 1 || !strings.Contains(node.Log(), "is damaged") {
		t.Errorf("the node exits with %d, and must say why", status)
	}
}
