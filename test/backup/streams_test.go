package backup

import (
	"path/filepath"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// fillStreams makes what only Redis 8.8 has. The IDs are in the future, so that no receipt expires.
func fillStreams(t *testing.T, conn *realredis.Conn) {
	t.Helper()
	expect(t, conn, `"90000000000000-0"`, "XADD sent 90000000000000 n 0")
	expect(t, conn, "OK", "XCFGSET sent IDMP-DURATION 500")
	expect(t, conn, `"90000000000000-1"`, "XADD sent IDMP ann one * n 1")
	expect(t, conn, `"90000000000000-2"`, "XADD sent IDMPAUTO bob * a 1 b 2")
	expect(t, conn, "OK", "XGROUP CREATE released g 0 MKSTREAM")
	expect(t, conn, `"1-0"`, "XADD released 1 n 1")
	expect(t, conn, `"2-0"`, "XADD released 2 n 2")
	expect(t, conn, "(integer) 2", "XNACK released g FAIL IDS 2 2 1 RETRYCOUNT 3 FORCE")
}

// expectStreams checks what XINFO does not show of them.
func expectStreams(t *testing.T, conn *realredis.Conn) {
	t.Helper()
	expect(t, conn, `"90000000000000-1"`, "XADD sent IDMP ann one * n 1")
	expect(t, conn, `"90000000000000-2"`, "XADD sent IDMPAUTO bob * b 2 a 1")
	reply := conn.Do("XREADGROUP", "GROUP", "g", "cy", "COUNT", "1", "CLAIM", "1000", "STREAMS", "released", ">")
	if len(reply.Items) != 1 || reply.Items[0].Items[1].Items[0].Items[0].Text != "2-0" {
		t.Errorf("the first to be claimed is not the first that was released: %s", reply)
	}
}

func TestFollowRepeatsNoMessage(t *testing.T) {
	t.Parallel()
	s, cluster := redis8.start(t, promptly...), harness.Start(t, 1)
	f := follow(t, cluster, s.url())
	fillStreams(t, s.Conn)
	expect(t, s.Conn, `"90000000000000-1"`, "XADD sent IDMP ann one MAXLEN ~ 0 LIMIT 500 * n 1")
	f.finish()
	ours := cluster.Nodes[0].Dial(t)
	expect(t, ours, s.Do("XRANGE", "sent", "-", "+").String(), "XRANGE sent - +")
	expectStreams(t, ours)
}

func TestReceiptsAndReleasedEntriesTravel(t *testing.T) {
	t.Parallel()
	s, cluster := redis8.start(t), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	fillStreams(t, s.Conn)
	for _, mode := range []string{"--merge", "--replace"} {
		expect(t, ours, "OK", "FLUSHALL")
		run(t, cluster, 0, "Imported 2 keys", "import", mode, s.url())
		expectSame(t, ours, s.Conn, "0")
	}

	backup, dump := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "dump.rdb")
	run(t, cluster, 0, "2 keys", "backup", backup)
	run(t, cluster, 0, "2 keys", "restore", "--force", backup)
	expectSame(t, ours, s.Conn, "0")

	run(t, cluster, 1, "--for redis-8.8", "export", dump)
	run(t, cluster, 1, "released by XNACK (1 key", "export", dump, "--for", "valkey-9.1")
	run(t, cluster, 0, "RDB version 14", "export", dump, "--for", "redis-8.8")
	loaded := redis8.load(t, dump)
	expectSame(t, ours, loaded.Conn, "0")
	expectStreams(t, loaded.Conn)
	expectStreams(t, ours)

	// A server without XADD IDMP has no use for receipts.
	expect(t, ours, "(integer) 1", "DEL released")
	older := redis7.start(t)
	run(t, cluster, 0, "Exported 1 key", "export", older.url())
	expect(t, older.Conn, "(integer) 3", "XLEN sent")
}
