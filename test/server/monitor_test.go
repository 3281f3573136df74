package server

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

func (s stage) monitor(node int) client {
	c := s.client(node)
	c.do("MONITOR", "OK")
	return c
}

// see expects lines of MONITOR, each given from its database on.
func (c client) see(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		c.hear("1…… [" + line)
	}
}

func TestMonitor(t *testing.T) {
	th := newTheatre(t)

	th.both("a pipeline is shown in order, with its databases and escapes", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		c.do(`set "a\x00\xff\r\n\t\a\b\\\"'" ""; PING; GET; NOSUCH; SELECT 2; LPOP k 1 2; CONFIG GET hz; GET k; CLIENT GETNAME`,
			"OK", "PONG", "(error) …", "(error) …", "OK", "(error) …", "[…]", "(nil)", "(nil)")
		m.see(`0 …] "set" "a\x00\xff\r\n\t\a\b\\\"'" ""`, `0 …] "PING"`, `2 …] "SELECT" "2"`, `2 …] "LPOP" "k" "1" "2"`,
			`2 …] "GET" "k"`, `2 …] "CLIENT" "GETNAME"`)
	})

	th.both("a transaction is shown if it runs", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		c.do("SET j v; WATCH k; MULTI; SET k v; SELECT 3; GET k; EXEC; MULTI; GET dropped; DISCARD",
			"OK", "OK", "OK", "QUEUED", "QUEUED", "QUEUED", "[OK, OK, (nil)]", "OK", "QUEUED", "OK")
		m.see(`0 …] "SET" "j" "v"`, `0 …] "WATCH" "k"`, `0 …] "MULTI"`, `0 …] "SET" "k" "v"`, `3 …] "SELECT" "3"`, `3 …] "GET" "k"`,
			`3 …] "EXEC"`, `3 …] "MULTI"`, `3 …] "DISCARD"`)
	})

	th.both("a script comes ahead of its commands", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		const script = `"redis.call('incr','n') redis.pcall('get') redis.call('select','4') redis.call('get','n')"`
		c.do("EVAL "+script+" 0; MULTI; EVAL "+script+` 0; EXEC; EVAL_RO "return 1" 0; PING`, "(nil)", "OK", "QUEUED", "[(nil)]", integer(1), "PONG")
		lines := []string{`0 …] "EVAL" ` + script + ` "0"`, `0 lua] "incr" "n"`, `4 lua] "select" "4"`, `4 lua] "get" "n"`}
		m.see(lines...)
		m.see(`0 …] "MULTI"`)
		m.see(lines...)
		m.see(`0 …] "EXEC"`, `0 …] "EVAL_RO" "return 1" "0"`, `0 …] "PING"`)
	})

	th.both("a command that blocks is shown once, as it begins", func(s stage) {
		m, popper, reader, writer := s.monitor(0), s.client(0), s.client(0), s.client(0)
		popper.send("BLPOP q 0")
		m.see(`0 …] "BLPOP" "q" "0"`)
		reader.send("XREAD BLOCK 0 STREAMS s $")
		m.see(`0 …] "XREAD" …`)
		writer.do("RPUSH q x; XADD s 1-1 f v", integer(1), `"1-1"`)
		popper.hear(`["q", "x"]`)
		reader.hear("[…]")
		writer.do("PING", "PONG")
		m.see(`0 …] "RPUSH" "q" "x"`, `0 …] "XADD" …`, `0 …] "PING"`)
	})

	th.both("passwords are hidden", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		c.do("AUTH ada secret; AUTH secret; HELLO 2 AUTH default secret SETNAME me; ACL SETUSER ada >secret; ACL DELUSER ada; PING",
			"(error) …", "(error) …", "[…]", "OK", integer(1), "PONG")
		m.see(`0 …] "AUTH" "(redacted)" "(redacted)"`, `0 …] "AUTH" "(redacted)"`,
			`0 …] "HELLO" "2" "AUTH" "(redacted)" "(redacted)" "SETNAME" "me"`, `0 …] "PING"`)
	})

	th.ours("so are those that are misplaced or refused, in the slow log too", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		c.do("CONFIG SET slowlog-log-slower-than 0; SLOWLOG RESET", "OK", "OK")
		for _, command := range []string{
			"HELLO secret", "HELLO 3 secret", "HELLO 3 AUTH secret", "HELLO 3 SETNAME AUTH ada secret", "AUTH a b secret",
			"CONFIG SET hz 10 requirepass secret", "CONFIG SET masterauth secret", "MIGRATE host 1 k 0 1 AUTH secret", "ACL DRYRUN nobody AUTH secret",
		} {
			c.do(command, "(error) …")
		}
		shown := c.ask("SLOWLOG GET -1").String()
		for c.do("PING", "PONG"); !strings.HasSuffix(shown, `"PING"`); {
			shown += m.Receive().String()
		}
		if strings.Contains(shown, "secret") || !strings.Contains(shown, `"hz", "10", "requirepass", "(redacted)"`) {
			s.t.Error(shown)
		}
	})

	th.both("a monitor keeps off the data until RESET", func(s stage) {
		m := s.monitor(0)
		m.do("GET k; PUBLISH news x; MONITOR; CLIENT INFO", "(error) ERR Replica can't interact with the keyspace",
			"(error) ERR Replica can't interact with the keyspace", "… flags=O…")
		m.see(`0 …] "CLIENT" "INFO"`)
		m.do("RESET; GET k; MULTI; MONITOR; EXEC; PING", "RESET", "(nil)", "OK", "QUEUED", "[(error) ERR MONITOR isn't allowed for DENY BLOCKING client]", "PONG")
	})

	th.ours("it covers its own node, and shows a guard once", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		s.client(1).do("SET elsewhere v", "OK")
		token := c.ask("LOCK.ACQUIRE job me 60000").Text
		c.do("LOCK.GUARD job "+token+" SET k v; LOCK.RENEW job me 60000; LOCK.RELEASE job me", "OK", "(integer) …", integer(1))
		from := "0 " + c.LocalAddr().String() + "] "
		m.see(from+`"LOCK.ACQUIRE" …`, from+`"LOCK.GUARD" "job" "`+token+`" "SET" "k" "v"`, from+`"LOCK.RENEW" …`, from+`"LOCK.RELEASE" …`)
	})

	th.ours("one that does not read is closed, and holds nobody up", func(s stage) {
		m, c := s.monitor(0), s.client(0)
		c.do("CONFIG RESETSTAT", "OK")
		key := strings.Repeat("\x00", limits.MiB/2) // which takes four times that in a line
		for range limits.UnreadMessageBytes / limits.MiB {
			if reply := c.Do("EXISTS", key); reply.Text != "0" {
				s.t.Fatal(reply)
			}
		}
		m.rest()
		c.wantInfo("client_output_buffer_limit_disconnections:1")
	})
}
