package upgrade

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

var writeGolden = flag.Bool("write-golden", false, "keep what a new release leaves as golden files")

var logStores = []string{"wal", "bolt"}

// What a release has left is a folder with a data directory, a backup of it, and a record.
const dataFolder, backupFile, recordFile = "data", "latchkey.backup", "record.json"

// record is what the release said of its own state.
type record struct {
	// Digest is that of the entry with the mark "end".
	Digest   string
	Contents map[string]string
}

// refused are commands that the release logs and refuses, and a later one may know.
var refused = []string{
	"SET refused other IFEQ first", "SET refused other IFNE second", "BITOP DIFF refused bitmap:0 bitmap:1",
	"XADD refused:stream KEEPREF 1-1 a b", "XTRIM stream:0 MAXLEN 0 ACKED", "CONFIG SET script-budget 1000000",
	"CONFIG SET maxmemory-policy allkeys-lru", "CONFIG SET maxmemory-clients 100mb", "CONFIG SET lock-history-length 5",
}

// unknown are commands that only a script can bring into the release's log.
var unknown = []string{
	"DELEX refused IFEQ first", "DELIFEQ refused first", "MSETEX 1 refused other", "HGETDEL hash:0 FIELDS 1 a",
	"HEXPIRE hash:0 1 FIELDS 1 b", "LOCK.HISTORY", "FEED.CREATE feed", "PUBSUB NUMPAT",
}

func TestGoldenLogsReplayToTheSameState(t *testing.T) {
	t.Parallel()
	for _, store := range logStores {
		if path := filepath.Join("testdata", harness.Release+"-"+store+".zip"); *writeGolden {
			writeArchive(t, path, leftByRelease(t, store, 1))
		}
	}
	paths, _ := filepath.Glob("testdata/*.zip")
	if len(paths) < len(logStores) {
		t.Fatalf("the golden files are %q", paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			if err != nil {
				t.Fatal(err)
			}
			defer archive.Close()
			checkOpensWhole(t, archive)
		})
	}
}

// Unlike the golden logs, these hold the refusals of this checkout's new commands.
func TestLongWhatTheReleaseLeavesOpensWhole(t *testing.T) {
	harness.Long(t)
	for _, store := range logStores {
		t.Run(store, func(t *testing.T) { checkOpensWhole(t, leftByRelease(t, store, 2)) })
	}
}

func TestReleasedGoldenFilesAreUnchanged(t *testing.T) {
	for path, want := range map[string]string{
		"internal/backup/testdata/v1.backup":     "19ef81a3a6ccd564",
		"test/upgrade/testdata/d957bc7-bolt.zip": "745240f9927898fe",
		"test/upgrade/testdata/d957bc7-wal.zip":  "db22d79957ee22b4",
		"test/testdata/data-v1-bolt.zip":         "7f6d922c020f790c",
		"test/testdata/data-v1-wal.zip":          "520b6b69eceb2043",
	} {
		content, err := os.ReadFile(filepath.Join(harness.Root(t), path))
		if got := fmt.Sprintf("%x", sha256.Sum256(content)); err != nil || got[:len(want)] != want {
			t.Errorf("%s stands for what users have stored, and must never change (error: %v)", path, err)
		}
	}
}

// leftByRelease runs the workload on the release, and kills it with nearly all of
// that in its log.
func leftByRelease(t *testing.T, store string, seed uint64) fs.FS {
	dir, c, w := t.TempDir(), harness.New(t, 1, "--log-store", store), newWorkload(t, seed)
	node := c.Nodes[0]
	node.Binary, node.Dir = harness.ReleasedNode(t), filepath.Join(dir, dataFolder)
	c.Start()
	w.fill(node)
	node.Do("RAFT.SNAPSHOT")
	// A later trial may flush the keys, so each folds what it has left into a lock.
	_ = w.run(w.trials(), node, func() error {
		w.send(node, split("CONFIG SET maxmemory 0"), []string{"EVAL", foldIntoLock, "0"})
		return nil
	})

	w.fill(node)
	w.send(node, split("SET refused first"))
	for _, line := range refused {
		if reply := w.send(node, split(line)); reply.Type != '-' {
			t.Fatalf("the release took %s", line)
		}
	}
	for _, line := range unknown {
		w.keep(node, "default", keepReply, split("2 "+line)...)
	}
	if reply := w.send(node, []string{"EVAL", untilStopped(""), "0"}); reply.Type != '-' || node.Do("GET", "turns").Text == "0" {
		t.Fatalf("the script was not stopped halfway: %s", reply)
	}
	node.Do("RAFT.MARK", "end")
	encoded, _ := json.MarshalIndent(record{node.Do("RAFT.DIGEST", "end").String(), contents(t, node)}, "", "\t")
	runTool(t, harness.ReleasedTool(t), node, "backup", filepath.Join(dir, backupFile))
	node.Kill()
	if err := os.WriteFile(filepath.Join(dir, recordFile), encoded, 0o600); err != nil {
		t.Fatal(err)
	}
	return os.DirFS(dir)
}

func checkOpensWhole(t *testing.T, left fs.FS) {
	var want record
	dir := t.TempDir()
	encoded, err := fs.ReadFile(left, recordFile)
	if err := errors.Join(err, json.Unmarshal(encoded, &want), os.CopyFS(dir, left)); err != nil {
		t.Fatal(err)
	}
	expectContents := func(node *harness.Node, when string) {
		got := contents(t, node)
		for _, key := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want.Contents))) {
			if got[key] != want.Contents[key] {
				t.Fatalf("%s, %s is %.300s, want %.300s", when, key, got[key], want.Contents[key])
			}
		}
	}

	c := harness.New(t, 1)
	node := c.Nodes[0]
	node.Dir = filepath.Join(dir, dataFolder)
	c.Start()
	if got := node.Do("RAFT.DIGEST", "end").String(); got != want.Digest {
		t.Errorf("the log replays to %s, want %s", got, want.Digest)
	}
	awaitLatestLevel(t, c)
	expectContents(node, "after the replay")
	node.Do("RAFT.SNAPSHOT")
	node.Kill()
	c.Start()
	expectContents(node, "from a snapshot of the latest level")

	restored := harness.Start(t, 1).Nodes[0]
	runTool(t, harness.ToolBinary(t), restored, "restore", filepath.Join(dir, backupFile))
	expectContents(restored, "from the backup")
}

// unixMillis matches the times in a stream's groups, which follow the cluster's clock.
var unixMillis = regexp.MustCompile(`\(integer\) \d{13}\b`)

// contents shows every key of every database, and the functions.
func contents(t *testing.T, node *harness.Node) map[string]string {
	conn := node.Dial(t)
	shown := map[string]string{"functions": conn.Do("FUNCTION", "LIST", "WITHCODE").String()}
	for db := range limits.Databases {
		conn.Do("SELECT", strconv.Itoa(db))
		for _, key := range conn.Do("KEYS", "*").Items {
			value := unixMillis.ReplaceAllString(fsmtest.Show(conn.Do, key.Text), "time")
			shown[fmt.Sprintf("%d %q", db, key.Text)] = strings.Trim(strconv.Quote(value), `"`)
		}
	}
	return shown
}

func writeArchive(t *testing.T, path string, folder fs.FS) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	archive := zip.NewWriter(file)
	if err := errors.Join(archive.AddFS(folder), archive.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
}
