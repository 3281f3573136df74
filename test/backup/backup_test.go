package backup

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const golden = "../../internal/backup/testdata/v1.backup"

func TestBackupMovesEverythingToAnotherCluster(t *testing.T) {
	t.Parallel()
	from, to, file := harness.Start(t, 3), harness.Start(t, 1), filepath.Join(t.TempDir(), "my backup")
	old, fresh := from.Nodes[0].Dial(t), to.Nodes[0].Dial(t)
	loadSamples(t, old)
	expect(t, old, "OK", "SET wide", strings.Repeat("x", 1_200_000))
	expect(t, old, `"greetings"`, "FUNCTION LOAD", library)
	sha := old.Do("SCRIPT", "LOAD", "return 7").Text
	expect(t, old, "OK", "SELECT 9")
	expect(t, old, "OK", "SET timed v PXAT 4000000000000")
	expect(t, old, "(integer) 2", "HSET fields brief v lasting v")
	expect(t, old, "[(integer) 1]", "HPEXPIREAT fields 4000000000001 FIELDS 1 brief")

	run(t, from, 0, "1 script and 1 library", "backup", file)
	run(t, to, 0, "The backup is sound", "restore", "--check", file)
	expect(t, fresh, "(integer) 0", "DBSIZE")
	run(t, to, 0, "only fencing", "restore", file)
	expectSame(t, fresh, old, "0", "9")
	expect(t, fresh, "[(integer) 4000000000001, (integer) -1]", "HPEXPIRETIME fields FIELDS 2 brief lasting")
	expect(t, fresh, "(integer) 7", "EVALSHA", sha, "0")
	expect(t, fresh, `"hi"`, "FCALL hello 0")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
}

func TestBackupIsOfOneMoment(t *testing.T) {
	t.Parallel()
	cluster, file := harness.Start(t, 1), filepath.Join(t.TempDir(), "backup")
	conn, reader := cluster.Nodes[0].Dial(t), cluster.Nodes[0].Dial(t)
	pushNumbers(t, conn, "list", 100_000)
	expect(t, conn, "OK", "SELECT 15")
	expect(t, conn, "(integer) 1", "RPUSH last before")

	// A reader that dawdles holds up no write, and sees none.
	expect(t, reader, "OK", "RAFT.BACKUP BEGIN")
	content := reader.Do("RAFT.BACKUP", "NEXT").Text
	expect(t, conn, "(integer) 2", "RPUSH last after")
	expect(t, conn, "OK", "FLUSHALL")
	for piece := content; piece != ""; content += piece {
		piece = reader.Do("RAFT.BACKUP", "NEXT").Text
	}
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, cluster, 0, "Restored 2 keys", "restore", file)
	expect(t, conn, `["before"]`, "LRANGE last 0 -1")
}

func TestOldBackupIsRestoredTwiceAndTokensStillRise(t *testing.T) {
	t.Parallel()
	lost, file := harness.Start(t, 1), filepath.Join(t.TempDir(), "backup")
	var last int64
	acquire := func(cluster *harness.Cluster) string {
		t.Helper()
		name := "job" + strconv.FormatInt(last, 10)
		token, _ := strconv.ParseInt(cluster.Nodes[0].Do("LOCK.ACQUIRE", name, "me", "600000").Text, 10, 64)
		if token <= last {
			t.Fatalf("token %d follows %d", token, last)
		}
		last = token
		return name
	}
	lost.Nodes[0].Do("SET", "k", "old")
	acquire(lost)
	run(t, lost, 0, "Saved 1 key", "backup", file)
	// The spare was founded before the last grant, so only a restore can raise its tokens.
	spare := harness.Start(t, 1)
	run(t, lost, 0, "Restored", "restore", "--force", file)
	acquire(lost)
	lost.Kill()
	conn := spare.Nodes[0].Dial(t)
	for range 2 {
		run(t, spare, 0, "Restored", "restore", "--force", file)
		expect(t, conn, `"old"`, "SET k new GET")
		acquire(spare)
	}
	held := acquire(spare)
	run(t, spare, 0, "Restored", "restore", "--force", file)
	expect(t, conn, "(nil)", "LOCK.ACQUIRE", held, "other", "1000")
}

func TestGoldenBackupIsRestored(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	conn, watcher, blocked := cluster.Nodes[0].Dial(t), cluster.Nodes[0].Dial(t), cluster.Nodes[0].Dial(t)
	expect(t, watcher, "OK", "WATCH text")
	blocked.Send("BLPOP", "list", "0")
	run(t, cluster, 0, "Restored 7 keys, 2 scripts and 1 library", "restore", golden)
	if got := blocked.Receive().String(); got != `["list", "first"]` {
		t.Errorf("a blocked pop got %s", got)
	}
	expect(t, watcher, "OK", "MULTI")
	expect(t, watcher, "(nil array)", "EXEC")
	for _, check := range [][2]string{
		{"GET text", `"a\x00\xff"`},
		{"LLEN list", "(integer) 5000"},
		{"SMEMBERS set", `["a", "b"]`},
		{"HGETALL hash", `["f", "v"]`},
		{"ZRANGE zset 0 -1 WITHSCORES", `["a", "-inf", "b", "1.5"]`},
		{"XRANGE stream - +", `[["1-2", ["f", "v"]]]`},
		{"XINFO GROUPS stream", `[["name", "g", "consumers", (integer) 1, "pending", (integer) 1, "last-delivered-id", "1-2", "entries-read", (integer) 1, "lag", (nil)]]`},
		{"XPENDING stream g", `[(integer) 1, "1-2", "1-2", [["c", "1"]]]`},
		{"XADD stream 3-* f v", `"3-5"`},
		{"EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0", "(integer) 1"},
		{"FCALL hello 0", `"hi"`},
		{"SELECT 15", "OK"},
		{"PEXPIRETIME timed", "(integer) 40000000000000"},
	} {
		expect(t, conn, check[1], check[0])
	}
}

func TestBadFilesChangeNothing(t *testing.T) {
	t.Parallel()
	cluster, dir := harness.Start(t, 1), t.TempDir()
	sound, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	cluster.Nodes[0].Do("SET", "k", "v")
	file := filepath.Join(dir, "backup")
	for content, complaint := range map[string]string{
		"":                           "not a Latchkey backup",
		"REDIS0011":                  "not a Latchkey backup",
		string(sound[:len(sound)-1]): "ends early",
		strings.Replace(string(sound), "timed", "tamed", 1): "checksum mismatch",
	} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		run(t, cluster, 1, complaint, "restore", "--force", file)
	}
	run(t, cluster, 1, "not a regular file", "restore", dir)
	run(t, cluster, 1, "not a regular file", "backup", dir)
	run(t, cluster, 1, "no such file", "backup", filepath.Join(dir, "missing", "backup"))
	if calls := cluster.Nodes[0].Do("INFO", "commandstats").Text; strings.Contains(calls, "raft.restore") {
		t.Error("something was sent before the file was found wanting")
	}
	run(t, cluster, 1, "--force", "restore", golden)
	if calls := cluster.Nodes[0].Do("INFO", "commandstats").Text; !strings.Contains(calls, "raft.restore") {
		t.Errorf("a restore that was sent does not show in %s", calls)
	}
	expect(t, cluster.Nodes[0].Dial(t), `["k"]`, "KEYS *")
}

func TestFailedBackupLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	cluster, dir := harness.Start(t, 1), t.TempDir()
	file := filepath.Join(dir, "backup")
	run(t, cluster, 0, "Saved 0 keys", "backup", file)
	pushNumbers(t, cluster.Nodes[0].Dial(t), "list", 100_000)

	cmd := tool(t, cluster, "backup", file)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 100; exec "$0" "$@"`}, cmd.Args...)
	if output, status := harness.Run(t, cmd); status != 1 || !strings.Contains(output, syscall.EFBIG.Error()) {
		t.Fatalf("status %d and %s", status, output)
	}
	run(t, cluster, 0, "sound: 0 keys", "restore", "--check", file)
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}

func TestAFailedRenewalLeavesTheOldCertificate(t *testing.T) {
	t.Parallel()
	cluster, dir := harness.New(t, 1), t.TempDir()
	run(t, cluster, 0, "db1.crt", "certs", dir, "db1")
	// One block has room for the key, and not for a certificate with this many names.
	cmd := tool(t, cluster, "certs", dir, "db1"+strings.Repeat(",db1.example.com", 60))
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 1; exec "$0" "$@"`}, cmd.Args...)
	if output, status := harness.Run(t, cmd); status != 1 || !strings.Contains(output, syscall.EFBIG.Error()) {
		t.Fatalf("status %d and %s", status, output)
	}
	if _, err := tls.LoadX509KeyPair(filepath.Join(dir, "db1.crt"), filepath.Join(dir, "db1.key")); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 4 {
		t.Errorf("the folder has %v", left)
	}
}
