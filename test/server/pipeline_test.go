package server

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestPipelines(t *testing.T) {
	th := newTheatre(t)

	th.both("reads, writes and a blocking pop keep their order", func(s stage) {
		c, other := s.client(0), s.client(1)
		c.block("GET k; SET k v; BLPOP q 0; SET done 1; GET done")
		c.hear("(nil)", "OK")
		other.do("MGET k done; RPUSH q job", `["v", (nil)]`, integer(1))
		c.hear(`["q", "job"]`, "OK", `"1"`)
	})

	th.both("errors and local answers keep their places", func(s stage) {
		s.client(0).do("SET k v; NOSUCH; PING; GET; INCR k; CLIENT SETNAME me; GET k; ECHO e; CLIENT GETNAME; DEL k",
			"OK", "(error) ERR unknown command 'NOSUCH'…", "PONG", "(error) ERR wrong number of arguments for 'get' command",
			"(error) ERR value is not an integer…", "OK", `"v"`, `"e"`, `"me"`, integer(1))
	})

	th.both("SELECT and HELLO hold from their place on", func(s stage) {
		s.client(0).do("SET k 0; SELECT 1; GET k; HSET k f 1; SELECT 99; HGETALL k; HELLO 3; HGETALL k; SELECT 0; GET k",
			"OK", "OK", "(nil)", integer(1), "(error) ERR DB index is out of range", `["f", "1"]`, "(map) …", `(map) ["f", "1"]`, "OK", `"0"`)
	})

	th.both("a long one, whose reads see each write", func(s stage) {
		const rounds = 3000
		c := s.client(0)
		c.send(strings.Repeat("INCR n; GET n; PING; ", rounds) + "PING")
		for i := 1; i <= rounds; i++ {
			c.hear(integer(i), strconv.Quote(strconv.Itoa(i)), "PONG")
		}
	})

	th.both("replies wait for a client that reads late", func(s stage) {
		const reads = 16
		c, value := s.client(0), strings.Repeat("x", 1<<20)
		c.Do("SET", "large", value)
		c.send(strings.Repeat("GET large; ", reads) + "SET sent 1")
		s.client(0).await("GET sent", `"1"`)
		for range reads {
			if got := c.Receive().Text; got != value {
				s.t.Fatalf("got %d bytes", len(got))
			}
		}
		c.hear("OK")
	})

	th.both("QUIT ends it", func(s stage) {
		c := s.client(0)
		c.do("SET before 1; QUIT; SET after 1", "OK", "OK")
		c.closed()
		s.client(1).do("MGET before after", `["1", (nil)]`)
	})

	th.ours("a client that has stopped writing gets its replies", func(s stage) {
		c := s.client(0)
		c.send("INCR n; GET n")
		if err := c.Conn.Conn.(*net.TCPConn).CloseWrite(); err != nil {
			s.t.Fatal(err)
		}
		c.hear(integer(1), `"1"`)
		c.closed()
	})

	th.both("a write is seen at once on every node", func(s stage) {
		clients := []client{s.client(0), s.client(1), s.client(2)}
		for i := range 30 {
			clients[i%3].do(fmt.Sprint("SET k ", i), "OK")
			for _, c := range clients {
				c.do("GET k", fmt.Sprintf(`"%d"`, i))
			}
		}
	})
}

func TestLongWritesThatRepeatAValueCannotExhaustANode(t *testing.T) {
	const size = 16 * limits.MiB
	const whole = limits.WriteRepliesBytes / size
	harness.Long(t)
	c := stageOf(t, harness.Start(t, 1)).client(0)
	c.do(fmt.Sprint("SETRANGE k ", size-1, " x"), integer(size))
	c.send(strings.Repeat("GETEX k; ", whole+100) + "INCR n")
	for range whole {
		if got := len(c.Receive().Text); got != size {
			t.Fatalf("got %d bytes", got)
		}
	}
	for range 100 {
		c.hear("(error) ERR the command has run, but its reply is dropped…")
	}
	c.hear(integer(1))
}
