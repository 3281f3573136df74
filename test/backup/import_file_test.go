package backup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// save returns the path of an RDB file of all that the source has.
func (s *source) save(t *testing.T) string {
	t.Helper()
	expect(t, s.Conn, "OK", "SAVE")
	return filepath.Join(s.Do("CONFIG", "GET", "dir").Items[1].Text, "dump.rdb")
}

func TestImportReadsAFileOfEachServer(t *testing.T) {
	t.Parallel()
	for name, p := range exportTargets {
		t.Run(name, func(t *testing.T) {
			s, cluster := p.start(t, "--maxmemory-policy", "allkeys-lfu"), harness.Start(t, 1)
			ours := cluster.Nodes[0].Dial(t)
			loadSamples(t, s.Conn)
			expect(t, s.Conn, `"greetings"`, "FUNCTION LOAD", library)
			expect(t, s.Conn, "OK", "SELECT 7")
			pushNumbers(t, s.Conn, "staged", 30_000)
			expect(t, s.Conn, "(integer) 1", "PEXPIREAT staged 4000000000000")
			file := s.save(t)

			run(t, cluster, 0, "and 1 library from "+file, "import", file)
			expectSame(t, ours, s.Conn, "7", "0")
			expect(t, ours, "OK", "SET mine 1")
			run(t, cluster, 1, "Give --replace", "import", file)
			run(t, cluster, 0, "and 1 library", "import", "--replace", file)
			expectSame(t, ours, s.Conn, "7", "0")
			expect(t, ours, `"hi"`, "FCALL hello 0")
		})
	}
}

func TestADamagedFileChangesNothing(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t), harness.Start(t, 1)
	s.fill(t, manyKeys)
	expect(t, s.Conn, "OK", "SET marked needle")
	sound, err := os.ReadFile(s.save(t))
	if err != nil {
		t.Fatal(err)
	}
	file, text := filepath.Join(t.TempDir(), "dump.rdb"), string(sound)
	for want, damaged := range map[string]string{
		`in key "marked" of database 0: it is cut off`: text[:strings.Index(text, "needle")+3],
		"as its checksum is wrong":                     strings.Replace(text, "needle", "noodle", 1),
		"the data ends, and more follows":              text + "*1\r\n$4\r\nPING\r\n",
		"it is not an RDB file":                        "latchkey backup\n",
	} {
		if err := os.WriteFile(file, []byte(damaged), 0o600); err != nil {
			t.Fatal(err)
		}
		if output := run(t, cluster, 1, want, "import", "--merge", file); !strings.Contains(output, "at byte ") {
			t.Errorf("it does not say where: %s", output)
		}
	}
	run(t, cluster, 1, "expected an RDB file, or a URL", "import", "missing.rdb")
	run(t, cluster, 1, "not a regular file", "import", t.TempDir())
	expect(t, cluster.Nodes[0].Dial(t), "(integer) 0", "DBSIZE")
}

func TestDryRunTellsWhatWouldNotComeAcross(t *testing.T) {
	t.Parallel()
	s, cluster := redis8.start(t, append(promptly, "--databases", "32")...), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	expect(t, s.Conn, "OK", "MSET a 1 b 2")
	if output := run(t, cluster, 0, "Would import 2 keys", "import", "--dry-run", s.url()); strings.Count(output, "\n") != 1 {
		t.Errorf("a stock Redis has nothing more to tell of: %s", output)
	}

	for _, line := range []string{
		"ARINSERT array 1 2.5 text", "VADD vectors VALUES 2 1 2 e", "SELECT 20", "SET far 1", "SELECT 0",
		"ACL SETUSER ann on >s3cret ~* +@read", "CONFIG SET maxmemory-policy allkeys-lru notify-keyspace-events Ex",
	} {
		s.Do(strings.Fields(line)...)
	}
	file := s.save(t)
	keys := []string{`"array" in database 0: Latchkey does not support arrays`, `"vectors" in database 0`, "database 20, with 1 key"}
	others := []string{`User "ann"`, "maxmemory-policy is allkeys-lru there and noeviction here", "notify-keyspace-events"}
	for _, c := range []struct{ args, texts []string }{
		{[]string{s.url()}, append(keys, others...)},
		{[]string{s.url(), "--follow"}, append(keys, others...)},
		{[]string{file}, append(keys, "vectorset", "an RDB file holds none")},
	} {
		output := run(t, cluster, 1, "Would import 2 keys", append([]string{"import", "--dry-run"}, c.args...)...)
		for _, text := range c.texts {
			if !strings.Contains(output, text) {
				t.Errorf("%q: no %q in\n%s", c.args, text, output)
			}
		}
	}
	expect(t, ours, "(integer) 0", "DBSIZE")

	run(t, cluster, 1, "everything or nothing", "import", "--replace", file)
	expect(t, ours, "(integer) 0", "DBSIZE")
	run(t, cluster, 1, "Imported 2 keys", "import", file)
	expect(t, ours, `["1", "2"]`, "MGET a b")
}
