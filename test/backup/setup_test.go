package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const goldenWithSetup = "../../internal/backup/testdata/v2.backup"

func TestRestoreAllBringsBackUsersSettingsAndFeeds(t *testing.T) {
	t.Parallel()
	from, to, file := harness.Start(t, 1), harness.Start(t, 1), filepath.Join(t.TempDir(), "backup")
	old, fresh := from.Nodes[0].Dial(t), to.Nodes[0].Dial(t)
	expect(t, old, "OK", "ACL SETUSER shop on >secret ~shop:* &news +@all -flushall", "(+get ~other)")
	expect(t, old, "OK", "CONFIG SET notify-keyspace-events Ex slowlog-max-len 7")
	expect(t, old, "OK", "FEED.CREATE changes PREFIX shop: EVENTS set,del MAXLEN 50 VALUES")
	expect(t, old, "OK", "SET shop:1 a")
	run(t, from, 0, "Saved 2 keys", "backup", file)
	run(t, to, 0, "2 users, 2 changed settings and 1 feed", "restore", "--check", file)

	expect(t, fresh, "OK", "ACL SETUSER stranger on >other +@all ~*")
	expect(t, fresh, "OK", "CONFIG SET hz 20")
	run(t, to, 0, "has kept its own users", "restore", file)
	expect(t, fresh, `["default", "stranger"]`, "ACL USERS")
	expect(t, fresh, "[]", "FEED.LIST")

	// The restore deletes the very user who runs it.
	run(t, to, 0, "now has the backup's 2 users", "restore", "--all", "--force", file, "--addr", "redis://stranger:other@"+to.Addrs()[0])
	for _, command := range [][]string{{"ACL", "LIST"}, {"CONFIG", "GET", "*"}} {
		expect(t, fresh, old.Do(command...).String(), command[0], command[1:]...)
	}
	expect(t, fresh, "OK", "AUTH shop secret")
	expect(t, fresh, "OK", "SET shop:2 b")
	entries := to.Nodes[0].Do("XRANGE", "changes", "-", "+").String()
	for _, want := range []string{`"1", "event", "set", "key", "shop:1"`, `"2", "event", "restore"`, `"3", "event", "set", "key", "shop:2", "value", "b"`} {
		if !strings.Contains(entries, want) {
			t.Errorf("the feed has %s, without %s", entries, want)
		}
	}

	// A user who stays is still logged in, and a feed that has gone further does not go back.
	run(t, to, 0, "Restored", "restore", "--all", "--force", file)
	expect(t, fresh, `["a", (nil)]`, "MGET shop:1 shop:2")
	if last := to.Nodes[0].Do("XREVRANGE", "changes", "+", "-", "COUNT", "1").String(); !strings.Contains(last, `"4", "event", "restore"`) {
		t.Errorf("the feed ends with %s", last)
	}
}

func TestGoldenBackupsWithAndWithoutSetup(t *testing.T) {
	t.Parallel()
	cluster, held := harness.Start(t, 1), harness.Start(t, 1, "--max-level", "1")
	conn := cluster.Nodes[0].Dial(t)
	run(t, cluster, 1, "leave out --all", "restore", "--all", golden)
	run(t, cluster, 0, "2 users, 1 changed setting and 1 feed", "restore", "--all", goldenWithSetup)
	expect(t, conn, `["slowlog-max-len", "7"]`, "CONFIG GET slowlog-max-len")
	expect(t, conn, `[["stream", "changes", "db", (integer) 0, "prefix", "shop:", "events", ["del", "set"], "maxlen", (integer) 50, "values", (integer) 1, "seq", (integer) 2]]`, "FEED.LIST")
	expect(t, conn, "OK", "AUTH shop secret")
	expect(t, conn, `"a"`, "GET shop:1")

	file := filepath.Join(t.TempDir(), "backup")
	run(t, held, 1, "needs a cluster at level 2", "restore", "--all", goldenWithSetup)
	run(t, held, 0, "Saved 0 keys", "backup", file)
	run(t, held, 0, "It has no users", "restore", "--check", file)
}

func TestBackupGoesThroughPipes(t *testing.T) {
	t.Parallel()
	from, to := harness.Start(t, 1), harness.Start(t, 1)
	conn := to.Nodes[0].Dial(t)
	pushNumbers(t, from.Nodes[0].Dial(t), "list", 50_000)
	content, err := tool(t, from, "backup", "-").Output()
	if err != nil {
		t.Fatal(err)
	}
	restore := func(input []byte, status int, text string, flags ...string) {
		t.Helper()
		cmd := tool(t, to, append([]string{"restore", "-"}, flags...)...)
		cmd.Stdin = bytes.NewReader(input)
		if output, got := harness.Run(t, cmd); got != status || !strings.Contains(output, text) {
			t.Fatalf("status %d and %s, want %d and %q", got, output, status, text)
		}
	}
	expect(t, conn, "OK", "SET old v")
	expect(t, conn, "OK", "ACL SETUSER old")
	version1, _ := os.ReadFile(golden)
	restore(nil, 1, "not a Latchkey backup", "--force")
	restore(content[:len(content)-1], 1, "ends early", "--force", "--all")
	restore(append(bytes.Clone(content), content...), 1, "data after its end", "--force")
	restore(version1, 1, "leave out --all", "--force", "--all")
	restore(content, 0, "is sound", "--check")
	expect(t, conn, `["old"]`, "KEYS *")
	expect(t, conn, `["default", "old"]`, "ACL USERS")
	restore(content, 0, "Restored 1 key", "--force")
	expect(t, conn, "(integer) 50000", "LLEN list")
}

func TestEveryNodeKnowsWhenTheLastBackupWas(t *testing.T) {
	t.Parallel()
	cluster, dir := harness.Start(t, 3), t.TempDir()
	expectTimes := func(earliest, latest int64) {
		t.Helper()
		cluster.Converge()
		for _, node := range cluster.Nodes {
			if got := node.InfoInt("last_backup_time"); got < earliest || got > latest {
				t.Fatalf("a node says %d, not %d to %d", got, earliest, latest)
			}
		}
	}
	run(t, cluster, 0, "Exported", "export", filepath.Join(dir, "dump.rdb"))
	cmd := tool(t, cluster, "backup", "-")
	cmd.Stdout, _ = os.Open(os.DevNull) // which cannot be written
	if err := cmd.Run(); err == nil {
		t.Fatal("a backup that went nowhere has succeeded")
	}
	expectTimes(0, 0)

	began := time.Now().Unix()
	run(t, cluster, 0, "Saved", "backup", filepath.Join(dir, "backup"))
	follower := cluster.Followers()[0]
	follower.Do("RAFT.SNAPSHOT")
	follower.Kill()
	follower.Start()
	expectTimes(began-2, time.Now().Unix()+2)
}
