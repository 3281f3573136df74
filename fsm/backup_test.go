package fsm_test

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// restoring is a cluster, with the steps of a restore that is named "r".
type restoring struct {
	*fsmtest.Cluster
	t      testing.TB
	pieces int
}

func newRestoring(t testing.TB) *restoring {
	return &restoring{Cluster: fsmtest.New(t, fsm.NoObserver{}), t: t}
}

// expect checks how the reply to a command begins.
func (r *restoring) expect(want, line string, more ...string) {
	r.t.Helper()
	args, _ := resp.SplitInline(line)
	if got := r.Value(append(args, more...)...).String(); !strings.HasPrefix(got, want) {
		r.t.Fatalf("%s: got %.200s, want %s", line, got, want)
	}
}

func (r *restoring) begin(mode string) {
	r.t.Helper()
	r.pieces = 0
	r.expect("OK", "RAFT.RESTORE BEGIN r", mode)
}

// stage sends each chunk in two pieces, and each piece twice.
func (r *restoring) stage(chunks ...string) {
	r.t.Helper()
	for _, chunk := range chunks {
		for _, piece := range [][]string{{chunk[:len(chunk)/2], "MORE"}, {chunk[len(chunk)/2:]}} {
			for range 2 {
				r.expect("OK", "RAFT.RESTORE STAGE r "+strconv.Itoa(r.pieces), piece...)
			}
			r.pieces++
			r.Check()
		}
	}
}

func (r *restoring) commit(want string) {
	r.t.Helper()
	r.expect(want, "RAFT.RESTORE COMMIT r", strconv.Itoa(r.pieces))
	r.Check()
}

func (r *restoring) backup() (chunks []string) {
	var file bytes.Buffer
	err := r.Machine().Snapshot().WriteBackup(&file, "test", 0, backup.Data)
	if err == nil {
		err = backup.Read(&file, func(backup.Header) {}, func(chunk []byte) error {
			chunks = append(chunks, string(chunk))
			return nil
		})
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return chunks
}

func chunkOf(fill func(*backup.Chunker)) (chunk string) {
	c := backup.NewChunker(func(b []byte) error { chunk = string(b); return nil })
	fill(c)
	_ = c.Flush()
	return chunk
}

func listChunk(key backup.Key, element string) string {
	return chunkOf(func(c *backup.Chunker) { c.Key(key); c.ListElement(element) })
}

func TestRestoreBringsEverythingBack(t *testing.T) {
	from, to := newRestoring(t), newRestoring(t)
	for _, args := range fsmtest.Samples() {
		from.Do(args...)
	}
	from.expect("OK", "SET timed v PX 5000")
	from.expect("OK", "SET brief v PX 10")
	chunks := from.backup()
	if len(chunks) < 4 {
		t.Fatalf("%d chunks do not put any value to the test", len(chunks))
	}
	to.Sleep(1000)
	to.begin("IFEMPTY")
	to.stage(chunks...)
	to.expect("(integer) 0", "DBSIZE")
	to.commit("OK")
	to.expect("(integer) 4000", "PTTL timed")
	from.Sleep(1000)
	keys := from.Value("KEYS", "*").Items
	to.expect("(integer) "+strconv.Itoa(len(keys)), "DBSIZE")
	for _, key := range keys {
		if got, want := fsmtest.Show(to.Value, key.Text), fsmtest.Show(from.Value, key.Text); got != want {
			t.Errorf("%s came back as\n%.500s\nnot\n%.500s", key, got, want)
		}
	}
}

func TestAStreamWhoseCountOfEntriesHasOverflowedIsRestored(t *testing.T) {
	from, to := newRestoring(t), newRestoring(t)
	from.expect(`"1-1"`, "XADD s 1-1 f v")
	from.expect("OK", "XSETID s 1-1 ENTRIESADDED 9223372036854775807")
	from.expect(`"2-1"`, "XADD s 2-1 f v")
	to.begin("IFEMPTY")
	to.stage(from.backup()...)
	to.commit("OK")
	to.expect("OK", "RESTORE copy 0", from.Value("DUMP", "s").Text)
	for _, key := range []string{"s", "copy"} {
		if got, want := fsmtest.Show(to.Value, key), fsmtest.Show(from.Value, "s"); got != want {
			t.Errorf("%s came back as\n%s\nnot\n%s", key, got, want)
		}
	}

	released := &restoring{Cluster: fsmtest.NewAt(t, fsm.NoObserver{}, 1), t: t}
	released.begin("IFEMPTY")
	released.expect("(error) ERR Bad data", "RAFT.RESTORE STAGE r 0", from.backup()[0])
}

func TestCommitTakesEffectOnce(t *testing.T) {
	r := newRestoring(t)
	r.begin("IFEMPTY")
	r.commit("(error) ERR the restore is not complete")
	r.expect("(error) ERR the restore has 0 pieces", "RAFT.RESTORE STAGE r 1 x")
	r.stage(listChunk(backup.Key{Name: "k"}, "a"))
	r.expect("OK", "SET late v")
	r.commit("(error) NOTEMPTY")
	r.expect("(error) NOTEMPTY", "RAFT.RESTORE BEGIN other IFEMPTY")
	r.expect("(integer) 1", "DEL late")
	r.commit("OK")
	r.expect("(integer) 2", "RPUSH k b")
	r.commit("OK")
	r.expect(`["a", "b"]`, "LRANGE k 0 -1")
	r.expect("(integer) 1", "RAFT.RESTORE END r")
	r.commit("(error) ERR there is no such restore")
}

func TestSnapshotOfAStagedValueStaysFrozen(t *testing.T) {
	r := newRestoring(t)
	r.begin("REPLACE")
	var snapshots []*fsm.Snapshot
	var digests []string
	for _, continued := range []bool{false, true} {
		r.stage(listChunk(backup.Key{Name: "k", Continued: continued}, "a"))
		snapshots = append(snapshots, r.Machine().Snapshot())
		digests = append(digests, r.Machine().Snapshot().Digest())
	}
	r.expect("OK", "RAFT.RESTORE COMMIT r 4")
	r.expect("(integer) 3", "RPUSH k b")
	for i, snapshot := range snapshots {
		if snapshot.Digest() != digests[i] {
			t.Errorf("snapshot %d has changed", i)
		}
	}
}

func TestAbandonedRestoreIsDropped(t *testing.T) {
	r := newRestoring(t)
	r.begin("REPLACE")
	r.Sleep(limits.RestoreIdleMillis)
	r.stage(listChunk(backup.Key{Name: "k"}, "a"))
	if due := r.Machine().State().NextDeadline(); due != r.Machine().Progress().Time.Add(limits.RestoreIdleMillis) {
		t.Fatalf("the leader would next wake at %d", due)
	}
	r.Sleep(limits.RestoreIdleMillis + 1)
	r.commit("(error) ERR there is no such restore")
	for i := range limits.Restores {
		r.expect("OK", "RAFT.RESTORE BEGIN", strconv.Itoa(i), "REPLACE")
	}
	r.expect("(error) ERR the limit of 8 restores", "RAFT.RESTORE BEGIN r REPLACE")
}

func TestRefusedChunkEndsTheRestore(t *testing.T) {
	first := listChunk(backup.Key{Name: "k"}, "a")
	for name, chunk := range map[string]string{
		"a key twice":          first,
		"a key never begun":    listChunk(backup.Key{Name: "other", Continued: true}, "a"),
		"a change of type":     chunkOf(func(c *backup.Chunker) { c.Key(backup.Key{Name: "k", Continued: true}); c.SetMember("a") }),
		"a group's stranger":   chunkOf(func(c *backup.Chunker) { c.StreamPending(contents.Pending{Group: "g"}) }),
		"a script with a typo": chunkOf(func(c *backup.Chunker) { c.Script("retrun 1", true) }),
		"too much memory":      listChunk(backup.Key{Name: "large"}, strings.Repeat("x", 2*limits.MiB)),
		"half a chunk":         first[:len(first)-1],
		"a newer version":      "\x02",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRestoring(t)
			r.expect("OK", "CONFIG SET maxmemory 1mb")
			r.expect("OK", "SET k old")
			r.begin("REPLACE")
			r.stage(first)
			r.expect("(error)", "RAFT.RESTORE STAGE r 2", chunk)
			r.commit("(error) ERR there is no such restore")
			r.expect(`"old"`, "GET k")
		})
	}
}

func TestTokensPassThoseOfAClusterWhoseClockWasAhead(t *testing.T) {
	r := newRestoring(t)
	last := 2 * int64(fsmtest.Epoch) * 1000
	r.begin("REPLACE")
	r.stage(chunkOf(func(c *backup.Chunker) { c.Token(last) }))
	r.commit("OK")
	if token, _ := strconv.ParseInt(r.Value("LOCK.ACQUIRE", "job", "me", "1000").Text, 10, 64); token <= last {
		t.Errorf("token %d follows %d", token, last)
	}
}

func FuzzStage(f *testing.F) {
	seeds := newRestoring(f)
	for _, args := range slices.DeleteFunc(fsmtest.Samples(), func(args []string) bool {
		return !strings.Contains(strings.Join(args, " "), ":small") && !slices.Contains(args, "stream:emptied")
	}) {
		seeds.Do(args...)
	}
	seeds.expect(`"9-9"`, "XADD stream:emptied 9-9 f v")
	seeds.expect("[[", "XREADGROUP GROUP g c STREAMS stream:emptied >")
	f.Add(seeds.backup()[0])
	f.Fuzz(func(t *testing.T, chunk string) {
		r := newRestoring(t)
		r.begin("REPLACE")
		if r.pieces++; r.Value("RAFT.RESTORE", "STAGE", "r", "0", chunk).Text == "OK" {
			r.commit("OK")
			chunks := r.backup()
			r.expect("(integer) 1", "RAFT.RESTORE END r")
			r.begin("REPLACE")
			r.stage(chunks...)
		}
	})
}

func TestARestoreBringsNoAttachedKeyAndIsAnEventOfEachFeed(t *testing.T) {
	r := newRestoring(t)
	r.expect("OK", "FEED.CREATE feed")
	r.expect("OK", "MSET kept 1 attached 2")
	token := r.Value("LOCK.ACQUIRE", "job", "me", "1000").Text
	r.expect("(integer) 1", "LOCK.ATTACH job", token, "attached")
	chunks := r.backup()
	r.expect("OK", "XGROUP CREATE feed g $")
	r.expect("(integer) 1", "LOCK.ATTACH job", token, "kept")
	r.begin("REPLACE")
	r.stage(chunks...)
	r.commit("OK")
	r.expect("(integer) 1", "LOCK.RELEASE job me")
	r.expect(`["1", (nil)]`, "MGET kept attached")
	r.expect(`[["feed", [["1800000000000-2", ["seq", "3", "event", "restore", "key", ""]]]]]`, "XREADGROUP GROUP g me STREAMS feed >")
}
