package backup

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A source of manyKeys takes ten SCANs, so 40% of it has been read before the fifth.
const manyKeys, midway = 5000, 5

// expectTrueCount checks the count in the message of an import that stopped.
func expectTrueCount(t *testing.T, cluster *harness.Cluster, output string) {
	t.Helper()
	count := regexp.MustCompile(`stopped after (\d+) keys`).FindStringSubmatch(output)
	if there := cluster.Nodes[0].Do("DBSIZE").Text; count == nil || count[1] != there {
		t.Errorf("%s keys are there, and the import said: %s", there, output)
	}
}

func TestImportFailsIfItsSourceChangesUnderIt(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	command := func(line string) func(*testing.T, *source, *gate) {
		return func(t *testing.T, s *source, _ *gate) { expect(t, s.Conn, "OK", line) }
	}
	for text, event := range map[string]func(*testing.T, *source, *gate){
		"restarted": func(t *testing.T, s *source, _ *gate) {
			s.restart(t)
			s.await(t, "loading:0", "INFO", "persistence")
		},
		"another server has taken its address": func(t *testing.T, s *source, g *gate) {
			other := redis7.start(t)
			other.fill(t, manyKeys)
			g.backend.Store(other)
			s.process.Kill()
		},
		"failover": func(t *testing.T, s *source, _ *gate) {
			master := redis7.start(t, "--repl-diskless-sync-delay", "0")
			expect(t, s.Conn, "OK", "REPLICAOF 127.0.0.1", strconv.Itoa(master.port))
			s.await(t, "master_link_status:up", "INFO", "replication")
		},
		"FLUSHALL": command("FLUSHALL"),
		"FLUSHDB":  command("FLUSHDB"),
		"SWAPDB":   command("SWAPDB 0 1"),
	} {
		t.Run(text, func(t *testing.T) {
			s := redis7.start(t)
			s.fill(t, manyKeys)
			cluster.Nodes[0].Do("FLUSHALL")
			output, status := importWith(t, cluster, s, midway, func(g *gate) { event(t, s, g) })
			if status != 1 || !strings.Contains(output, text) {
				t.Fatalf("status %d and %s", status, output)
			}
			expectTrueCount(t, cluster, output)
		})
	}
}

func TestImportGoesOnOverANewConnectionToTheSameServer(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t), harness.Start(t, 1)
	s.fill(t, manyKeys)
	output, status := importWith(t, cluster, s, midway, func(*gate) { s.Do("CLIENT", "KILL", "TYPE", "normal") })
	if status != 0 || !strings.Contains(output, "Imported 5000 keys") {
		t.Fatalf("status %d and %s", status, output)
	}
	expect(t, cluster.Nodes[0].Dial(t), "(integer) 5000", "DBSIZE")
}

func TestImportRefusesASourceThatLacksItsData(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	orphan := redis7.start(t, "--replicaof", "127.0.0.1", strconv.Itoa(harness.FreePort(t)))
	run(t, cluster, 1, "no link to its master", "import", orphan.url())

	s := redis7.start(t)
	s.fill(t, manyKeys)
	s.restart(t, "--key-load-delay", "20000", "--loading-process-events-interval-bytes", "1024")
	run(t, cluster, 1, "still loading", "import", s.url())
}

func TestImportThatRunsOutOfMemoryReportsTheTrueCount(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t), harness.Start(t, 1)
	s.fill(t, manyKeys)
	cluster.Nodes[0].Do("CONFIG", "SET", "maxmemory", "123456")
	expectTrueCount(t, cluster, run(t, cluster, 1, "OOM", "import", s.url()))
}

func TestAFailedReplaceLeavesTheClusterAsItWas(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	s.fill(t, manyKeys)
	expect(t, ours, "OK", "SET key:1 ours")
	unchanged := func() {
		t.Helper()
		expect(t, ours, "(integer) 1", "DBSIZE")
		expect(t, ours, `"ours"`, "GET key:1")
	}

	expect(t, ours, "OK", "CONFIG SET maxmemory 123456")
	run(t, cluster, 1, "OOM", "import", "--replace", s.url())
	expect(t, ours, "OK", "CONFIG SET maxmemory 0")
	unchanged()

	expect(t, s.Conn, "OK", "ACL SETUSER reader on >s3cret ~key:* +@all")
	expect(t, s.Conn, "OK", "SET private v")
	run(t, cluster, 1, `could not take "private"`, "import", "--replace", "redis://reader:s3cret@"+s.addr)
	unchanged()

	output, status := importWith(t, cluster, s, 2*midway, func(*gate) { unchanged(); s.process.Kill() }, "--replace")
	if status != 1 || !strings.Contains(output, "nothing was imported") {
		t.Fatalf("status %d and %s", status, output)
	}
	unchanged()
}
