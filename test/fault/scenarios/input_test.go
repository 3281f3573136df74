package scenarios

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestOddWaysToSendARequest(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	conn := node.Dial(t)
	for _, b := range []byte("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\nslow\r\n") {
		_, err := conn.Write([]byte{b})
		must(t, err)
		time.Sleep(time.Millisecond)
	}
	is(t, conn.Receive(), "OK")

	_, err := io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k web\r\n")
	must(t, err)
	fails(t, conn.Receive(), "not HTTP")
	is(t, node.Do("GET", "k"), `"slow"`)
}

func TestLineBreaksInNamesStayText(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	conn := node.Dial(t)
	const name = "a\r\n+OK\r\nforged"
	for _, request := range [][]string{
		{name}, {"GET" + name, name}, {"CLIENT", name}, {"CLIENT", "SETNAME", name}, {"CLIENT", "SETINFO", "LIB-NAME", name},
		{"CONFIG", "SET", name, "1"}, {"LOCK.GUARD", name, "1", "GET", "k"}, {"RAFT.TRANSFER", name}, {"RAFT.REMOVE", name},
		{"HELLO", "2", name}, {"EVAL", "return redis.error_reply(ARGV[1])", "0", name},
	} {
		fails(t, conn.Do(request...), "")
		is(t, conn.Do("ECHO", "next"), `"next"`)
	}
	conn.Do("EVAL", "redis.log(redis.LOG_WARNING, ARGV[1])", "0", name)
	for where, text := range map[string]string{"CLIENT LIST": conn.Do("CLIENT", "LIST").Text, "INFO": conn.Do("INFO", "all").Text, "the log": node.Log()} {
		if strings.Contains(text, "\nforged") {
			t.Errorf("%s has a forged line:\n%s", where, text)
		}
	}
}

func TestLongRunawayCommandsFailAlikeOnEveryReplica(t *testing.T) {
	harness.Long(t)
	c := harness.Start(t, 3, patient...)
	term := c.Leader().InfoInt("raft_term")
	conn := c.Followers()[0].Dial(t)
	const huge = "9223372036854775807"
	conn.Do("SADD", "set", "a")
	conn.Do("RPUSH", "list", "a")
	conn.Do("SET", strings.Repeat("a", 10_000), "v")
	for _, request := range [][]string{
		{"SETRANGE", "k", huge, "v"}, {"SETBIT", "k", "4294967295", "1"}, {"BITFIELD", "k", "SET", "u8", "#" + huge, "1"},
		{"SRANDMEMBER", "set", "-" + huge}, {"ZUNIONSTORE", "k", huge, "set"},
		{"EVAL", "redis.call('SET', 'before', 1) while true do end", "0"},
		{"EVAL", "while true do redis.call('INCR', 'loops') end", "0"},
		{"EVAL", "local function f() return 1 + f() end return f()", "0"},
		{"EVAL", "local s = 'x' while true do s = s .. s end", "0"},
		{"EVAL", "while true do pcall(string.rep, 'x', 1e9) end", "0"},
	} {
		fails(t, conn.Do(request...), "")
	}
	is(t, conn.Do("KEYS", strings.Repeat("a*", 100)+"b"), "[]")
	is(t, conn.Do("LRANGE", "list", "-"+huge, huge), `["a"]`)
	is(t, conn.Do("MGET", "before", "loops"), "[(nil), (nil)]")
	c.Converge()
	if now := c.Leader().InfoInt("raft_term"); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
	c.Kill()
	c.Start()
	is(t, c.Nodes[0].Do("MGET", "before", "loops"), "[(nil), (nil)]")
	c.Converge()
}

func TestLongIdleAndDeafClientsHoldUpNobody(t *testing.T) {
	harness.Long(t)
	node := harness.Start(t, 1).Nodes[0]
	conn, deaf := node.Dial(t), node.Dial(t)
	conn.Do("SET", "large", strings.Repeat("x", limits.MiB))
	const requests = 2 * limits.UnreadReplyBytes / limits.MiB
	_, err := io.WriteString(deaf, strings.Repeat("GET large\r\n", requests)+"SET finished 1\r\n")
	must(t, err)

	for range limits.Connections - 2 {
		idle, err := net.Dial("tcp", node.Addr)
		must(t, err)
		t.Cleanup(func() { idle.Close() })
	}
	fails(t, node.Dial(t).Do("PING"), "max number of clients reached")
	is(t, conn.Do("INCR", "n"), "(integer) 1")
	is(t, conn.Do("GET", "finished"), "(nil)") // the deaf client is slowed

	for range requests {
		if got := len(deaf.Receive().Text); got != limits.MiB {
			t.Fatalf("a reply has %d bytes", got)
		}
	}
	is(t, deaf.Receive(), "OK") // and not refused
}
