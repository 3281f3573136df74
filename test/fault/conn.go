package fault

import (
	"bufio"
	"context"
	"net"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A client that has waited this long hangs up. A patient one outlasts most
// faults, and a hasty one is soon asking again while they go on.
const (
	patient = 8 * time.Second
	hasty   = 150 * time.Millisecond
)

// outcome is what a client can know of a command's fate.
type outcome int

const (
	answered outcome = iota
	// refused is TRYAGAIN, MOVED, or no connection: it did not happen, and never will.
	refused
	// unknown is UNCERTAIN, or a lost connection: it may have happened, or may yet.
	unknown
)

func (o outcome) String() string { return [...]string{"answered", "refused", "unknown"}[o] }

// result is a command as its client saw it. Times count from the round's start.
type result struct {
	resp.Value
	outcome     outcome
	sent, ended time.Duration
}

func (r result) mayHaveActed() bool { return r.Type != '-' && r.outcome != refused }

// conn is one client of one node. It retries only after MOVED, and dials when it has to.
type conn struct {
	round   *round
	id      int
	node    *Node
	timeout time.Duration
	dial    DialFunc

	socket net.Conn
	reader *bufio.Reader

	// home is nil unless the client follows its keys among shards.
	home                    *Node
	keepsPlace, isInSession bool
	failures                int
}

func (r *round) connect(node *Node, timeout time.Duration) *conn {
	return &conn{round: r, id: int(r.clients.Add(1)), node: node, timeout: timeout, dial: r.cluster.Dialer()}
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close()
		c.socket, c.isInSession = nil, false
	}
}

// do is record for a command that may get no other error than TRYAGAIN or UNCERTAIN.
func (c *conn) do(args ...string) result {
	res := c.record(args)
	if res.outcome == answered && res.Type == '-' {
		c.round.violated("replies", "%s answered %q with %s", c.node.ID, args, res.Text)
		res.outcome = unknown
	}
	return res
}

// record sends a command and writes it in the journal. After any outcome but an answer
// it hangs up, so that no WATCH or MULTI is left over.
func (c *conn) record(args []string) result {
	for redirects := 0; ; redirects++ {
		res, asked, wasInSession := result{sent: c.round.now()}, c.node, c.isInSession
		res.Value, res.outcome = c.exchange(args)
		res.ended = c.round.now()
		isMoved := c.redirect(&res)
		c.round.journal.command(c.id, asked, args, res)
		if res.outcome == answered {
			c.noteSession(args[0])
			return res
		}
		c.close()
		if !isMoved {
			c.wander()
		}
		if !isMoved || wasInSession || redirects == mostRedirects {
			return res
		}
	}
}

func (c *conn) exchange(args []string) (resp.Value, outcome) {
	if c.socket == nil {
		ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
		socket, err := c.dial(ctx, "tcp", c.node.Addr)
		cancel()
		if err != nil {
			return resp.Value{}, refused
		}
		c.socket, c.reader = socket, bufio.NewReaderSize(socket, 512)
	}
	_ = c.socket.SetDeadline(time.Now().Add(c.timeout))
	request := resp.NewWriter(resp.RESP2)
	request.Bulks(args)
	if _, err := c.socket.Write(request.Bytes()); err != nil {
		return resp.Value{}, unknown
	}
	reply, err := resp.ReadValue(c.reader)
	if reply.Type == '-' {
		reply.Text = strings.TrimPrefix(reply.Text, connection.AbortedBecause)
	}
	switch {
	case err != nil, reply.Type == '-' && strings.HasPrefix(reply.Text, "UNCERTAIN "):
		return reply, unknown
	case reply.Type == '-' && strings.HasPrefix(reply.Text, "TRYAGAIN "):
		return reply, refused
	}
	return reply, answered
}

// transact sends MULTI, some commands and EXEC. Its result is that of EXEC, or a refusal if it got no further.
func (c *conn) transact(commands ...[]string) result {
	for _, command := range append([][]string{{"MULTI"}}, commands...) {
		if c.do(command...).outcome != answered {
			return result{outcome: refused}
		}
	}
	return c.do("EXEC")
}

// retry repeats a command that is safe to repeat, for while there are no faults.
func (c *conn) retry(args ...string) (res result) {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if res = c.do(args...); res.outcome == answered {
			return res
		}
		if time.Since(start) > harness.Patience {
			c.round.trial.Fatalf("%s does not answer %q", c.node.ID, args)
		}
	}
}

// plain shows a reply without its types, as the models give it.
func plain(v resp.Value) string {
	if v.Null {
		return "nil"
	}
	if v.Type != '*' {
		return v.Text
	}
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = plain(item)
	}
	return bracket(items...)
}

func bracket(items ...string) string { return "[" + strings.Join(items, " ") + "]" }
