package backup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/realredis"
	"github.com/latchkey-kv/latchkey/test/harness"
)

// startRedis returns a connection to a real Redis, and an address that it serves.
func startRedis(t *testing.T) (*realredis.Conn, string) {
	conn, port := realredis.Start(t).Dial(t), harness.FreePort(t)
	expect(t, conn, "OK", "CONFIG SET bind 127.0.0.1")
	expect(t, conn, "OK", "CONFIG SET port", strconv.Itoa(port))
	return conn, harness.Address(port)
}

func TestImportCopiesARealRedis(t *testing.T) {
	t.Parallel()
	redis, address := startRedis(t)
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

	run(t, cluster, 0, "and 1 library from "+address, "import", "redis://"+address)
	expectSame(t, ours, redis, "0", "7")
	expect(t, ours, `"hi"`, "FCALL hello 0")
	cluster.Converge()
}

func TestImportReportsWhatItCouldNotTake(t *testing.T) {
	t.Parallel()
	redis, address := startRedis(t)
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

	if output := run(t, cluster, 1, "WRONGPASS", "import", "redis://reader:guess@"+address); strings.Contains(output, "guess") {
		t.Errorf("the password was printed: %s", output)
	}
	run(t, cluster, 0, "leaving out database 0, with 2 keys", "import", "redis://reader:s3cret@"+address+"/3")
	expect(t, ours, `["stays", (nil)]`, "MGET mine public")
	run(t, cluster, 1, `could not take "private" in database 0`, "import", "redis://reader@"+address, "--source-password-file", passwordFile)
	expect(t, ours, `["stays", "1", (nil)]`, "MGET mine public private")
	run(t, cluster, 64, "expected HOST:PORT", "import", "http://"+address)
}
