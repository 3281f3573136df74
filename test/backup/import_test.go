package backup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestImportCopiesARealRedis(t *testing.T) {
	t.Parallel()
	s := redis7.start(t)
	redis, address := s.Conn, s.addr
	cluster := harness.Start(t, 3)
	ours := cluster.Nodes[0].Dial(t)
	expect(t, ours, "OK", "SET list:small replaced")
	loadSamples(t, redis)
	expect(t, redis, `"greetings"`, "FUNCTION LOAD", library)
	expect(t, redis, "(nil)", "EVAL", "for i = 1, 1500 do redis.call('SET', i, i, 'EX', 3600 + i) end", "0")
	expect(t, redis, "OK", "SELECT 7")
	pushNumbers(t, redis, "staged", 150_000)
	expect(t, redis, "(integer) 1", "PEXPIREAT staged 4000000000000")
	expect(t, redis, "(integer) 3000001", "SETRANGE zeros 3000000 x")

	for _, mode := range []string{"--merge", "--replace"} {
		run(t, cluster, 0, "and 1 library from "+address, "import", mode, s.url())
		expectSame(t, ours, redis, "7", "0")
		expect(t, ours, `"hi"`, "FCALL hello 0")
		expect(t, ours, "OK", "FLUSHDB")
		expect(t, ours, "OK", "FUNCTION FLUSH")
	}
	cluster.Converge()
}

func TestImportReportsWhatItCouldNotTake(t *testing.T) {
	t.Parallel()
	s := redis7.start(t)
	redis, address := s.Conn, s.addr
	cluster, passwordFile := harness.Start(t, 1), filepath.Join(t.TempDir(), "password")
	ours := cluster.Nodes[0].Dial(t)
	expect(t, ours, "OK", "SET mine stays")
	expect(t, redis, "OK", "MSET public 1 private 2")
	expect(t, redis, "OK", "SELECT 3")
	expect(t, redis, "OK", "SET public3 3")
	expect(t, redis, "OK", "ACL SETUSER reader on >s3cret ~public* +@all -@write")
	if err := os.WriteFile(passwordFile, []byte("s3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	if output := run(t, cluster, 1, "WRONGPASS", "import", "--merge", "redis://reader:guess@"+address); strings.Contains(output, "guess") {
		t.Errorf("the password was printed: %s", output)
	}
	run(t, cluster, 0, "leaving out database 0, with 2 keys", "import", "--merge", "redis://reader:s3cret@"+address+"/3")
	expect(t, ours, `["stays", (nil)]`, "MGET mine public")
	run(t, cluster, 1, `could not take "private" in database 0`, "import", "--merge", "redis://reader@"+address, "--source-password-file", passwordFile)
	expect(t, ours, `["stays", "1", (nil)]`, "MGET mine public private")
	run(t, cluster, 64, "expected HOST:PORT", "import", "http://"+address)
}

func TestImportIntoAClusterWithKeysMustSayWhatIsMeant(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	expect(t, s.Conn, "OK", "MSET session ann config 1")
	expect(t, s.Conn, "(integer) 2", "RPUSH queue a b")
	// These are the rights that the guide lists.
	expect(t, ours, "OK", "ACL SETUSER mover on >s3cret +info +raft.members +time +select +restore +function|load ~*")
	asMover := "--addr=redis://mover:s3cret@" + cluster.Nodes[0].Addr
	run(t, cluster, 0, "Imported 3 keys", "import", asMover, s.url())
	expect(t, s.Conn, "(integer) 2", "DEL session queue")
	expect(t, s.Conn, "OK", "SET config 2")

	run(t, cluster, 1, "the cluster has 3 keys. Give --replace", "import", asMover, s.url())
	run(t, cluster, 64, "together", "import", "--replace", "--merge", s.url())
	expect(t, ours, `["ann", "1"]`, "MGET session config")
	run(t, cluster, 0, "Imported 1 key ", "import", "--merge", s.url())
	expect(t, ours, `["ann", "2"]`, "MGET session config")

	expect(t, ours, "(integer) 1", "COPY config config DB 5")
	expect(t, ours, `"greetings"`, "FUNCTION LOAD", library)
	run(t, cluster, 1, "would also delete 1 key outside database 0", "import", "--replace", s.url()+"/0")
	run(t, cluster, 0, "Imported 1 key ", "import", "--replace", s.url())
	expectSame(t, ours, s.Conn, "5", "0")
	expect(t, ours, "[]", "FUNCTION LIST")

	expect(t, s.Conn, "OK", "FLUSHALL")
	run(t, cluster, 0, "Imported 0 keys", "import", "--replace", s.url())
	expect(t, ours, "(integer) 0", "DBSIZE")
}

func TestImportFromNewerServers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		product
		flags []string
	}{"Valkey 9": {valkey9, nil}, "Valkey 9 at level 1": {valkey9, []string{"--max-level", "1"}}, "Redis 8": {redis8, nil}} {
		t.Run(name, func(t *testing.T) {
			s, cluster := c.start(t), harness.Start(t, 1, c.flags...)
			ours := cluster.Nodes[0].Dial(t)
			loadSamples(t, s.Conn)
			expect(t, s.Conn, `"greetings"`, "FUNCTION LOAD", library)
			run(t, cluster, 0, "and 1 library", "import", s.url())
			expectSame(t, ours, s.Conn, "0")

			expect(t, s.Conn, "OK", "FLUSHALL")
			expect(t, s.Conn, "(integer) 2", "HSET timed f v lasting v")
			expect(t, s.Conn, "(integer) 2", "HSET long f v lasting", strings.Repeat("v", 100))
			expect(t, s.Conn, "[(integer) 1]", "HPEXPIREAT timed 4102444800001 FIELDS 1 f")
			expect(t, s.Conn, "[(integer) 1]", "HPEXPIREAT long 4102444800002 FIELDS 1 f")
			for _, mode := range []string{"--merge", "--replace"} {
				if c.flags != nil {
					run(t, cluster, 1, map[string]string{"--merge": `"timed" in database 0`, "--replace": "nothing was imported"}[mode], "import", mode, s.url())
					continue
				}
				expect(t, ours, "OK", "FLUSHALL")
				run(t, cluster, 0, "Imported 2 keys", "import", mode, s.url())
				expectSame(t, ours, s.Conn, "0")
				expect(t, ours, "[(integer) 4102444800001, (integer) -1]", "HPEXPIRETIME timed FIELDS 2 f lasting")
				expect(t, ours, "[(integer) 4102444800002, (integer) -1]", "HPEXPIRETIME long FIELDS 2 f lasting")
			}
		})
	}
}

func TestImportCopiesEveryShardOfARedisCluster(t *testing.T) {
	t.Parallel()
	startShard := func(slots string) (s *source, bus string) {
		bus = strconv.Itoa(harness.FreePort(t))
		s = redis7.start(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		expect(t, s.Conn, "OK", "CLUSTER ADDSLOTSRANGE "+slots)
		expect(t, s.Conn, `"greetings"`, "FUNCTION LOAD", library)
		return s, bus
	}
	low, _ := startShard("0 8191")
	high, bus := startShard("8192 16383")
	cluster := harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	run(t, cluster, 1, "only 8192 of its 16384 slots", "import", low.url())

	expect(t, low.Conn, "OK", "CLUSTER MEET 127.0.0.1", strconv.Itoa(high.port), bus)
	low.await(t, "OK", "SET", "bar", "low")   // slot 5061
	high.await(t, "OK", "SET", "foo", "high") // slot 12182
	run(t, cluster, 0, "Imported 1 key ", "import", "--one-shard", high.url())
	run(t, cluster, 0, "2 keys and 1 library from the 2 shards", "import", "--replace", low.url())
	expect(t, ours, `["low", "high"]`, "MGET bar foo")

	migrate := func(*gate) {
		expect(t, low.Conn, "OK", "CLUSTER SETSLOT 7 MIGRATING", high.Do("CLUSTER", "MYID").Text)
	}
	if output, status := importWith(t, cluster, low, 1, migrate, "--merge", "--one-shard"); status != 1 || !strings.Contains(output, "being moved") {
		t.Errorf("status %d and %s", status, output)
	}
	run(t, cluster, 1, "being moved", "import", "--merge", high.url())
}
