package server

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// theatre is a cluster and a Redis, which the scenes of one test use in turn.
type theatre struct {
	*harness.Cluster
	t *testing.T
	// redis is nil if there is none, and its scenes are then skipped.
	redis *realredis.Server
}

func newTheatre(t *testing.T) theatre {
	t.Parallel()
	th := theatre{Cluster: harness.Start(t, 3), t: t}
	if realredis.IsInstalled() {
		th.redis = realredis.Start(t)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			th.Converge()
		}
	})
	return th
}

// both plays a scene on the cluster, and on Redis to show that it expects the right things.
func (th theatre) both(name string, scene func(stage)) {
	th.ours(name, scene)
	th.t.Run(name+" on Redis", func(t *testing.T) {
		if th.redis == nil {
			realredis.Missing(t, realredis.Name)
		}
		stage{t, func(int) *realredis.Conn { return th.redis.Dial(t) }}.play(scene)
	})
}

// ours plays a scene that Redis has no answer to, or another one.
func (th theatre) ours(name string, scene func(stage)) {
	th.t.Run(name, func(t *testing.T) { stageOf(t, th.Cluster).play(scene) })
}

// stage is where a scene is played. To Redis all nodes are the same one.
type stage struct {
	t    *testing.T
	dial func(node int) *realredis.Conn
}

func stageOf(t *testing.T, cluster *harness.Cluster) stage {
	return stage{t, func(node int) *realredis.Conn { return cluster.Nodes[node].Dial(t) }}
}

// play clears away what the last scene has left.
func (s stage) play(scene func(stage)) {
	for node := range 3 {
		c := s.client(node)
		c.do("CLIENT KILL SKIPME yes", "(integer) …")
		c.await("INFO clients", "…blocked_clients:0…tracking_clients:0…")
		c.await("INFO stats", "…pubsub_channels:0…pubsub_patterns:0…pubsubshard_channels:0…")
		c.do(`FLUSHALL; CONFIG SET notify-keyspace-events "" maxmemory 0 slowlog-log-slower-than 10000 slowlog-max-len 128`, "OK", "OK")
		c.do("QUIT", "OK")
		c.closed()
	}
	c := s.client(0)
	c.await("PUBSUB CHANNELS", "[]")
	c.await("PUBSUB SHARDCHANNELS", "[]")
	c.await("PUBSUB NUMPAT", integer(0))
	c.do("QUIT", "OK")
	c.closed()
	scene(s)
}

// client is one connection. Commands are typed as in redis-cli, and those parted
// by "; " are sent in one write. Replies are as resp.Value shows them, and in an
// expected one "…" stands for any text.
type client struct {
	*realredis.Conn
	stage
	node int
}

func (s stage) client(node int) client { return client{s.dial(node), s, node} }

func (s stage) resp3(node int) client {
	c := s.client(node)
	c.do("HELLO 3", "(map) …")
	return c
}

func (c client) send(commands string) {
	c.t.Helper()
	if _, err := io.WriteString(c, strings.ReplaceAll(commands, "; ", "\r\n")+"\r\n"); err != nil {
		c.t.Fatal(err)
	}
}

func (c client) hear(wanted ...string) {
	c.t.Helper()
	for i, want := range wanted {
		if err := compare(c.Receive(), want); err != nil {
			c.t.Fatalf("reply %d: %v", i+1, err)
		}
	}
}

func (c client) do(commands string, wanted ...string) {
	c.t.Helper()
	c.send(commands)
	c.hear(wanted...)
}

func (c client) ask(command string) resp.Value {
	c.t.Helper()
	c.send(command)
	return c.Receive()
}

// await repeats a command until it has the reply.
func (c client) await(command, want string) {
	c.t.Helper()
	harness.Eventually(c.t, command, func() error { return compare(c.ask(command), want) })
}

// block sends commands, and returns once the client is blocked.
func (c client) block(commands string) (id string) {
	c.t.Helper()
	id = c.ask("CLIENT ID").Text
	c.send(commands)
	c.awaitListing(id, "…flags=b…")
	return id
}

// leave closes the connection, and returns once its node has noticed.
func (c client) leave(id string) {
	c.t.Helper()
	_ = c.Close()
	c.awaitListing(id, `""`)
}

func (c client) awaitListing(id, want string) {
	c.t.Helper()
	onlooker := c.client(c.node)
	defer onlooker.Close()
	onlooker.await("CLIENT LIST ID "+id, want)
}

// quiet expects that no write so far has brought the client a message. A read is
// answered only after the messages of all that it could see.
func (c client) quiet() {
	c.t.Helper()
	if reply := c.ask("RANDOMKEY"); reply.Type == '>' {
		c.t.Fatalf("got %s, want no message", reply)
	}
}

// closed expects the server to close the connection, with no more to say.
func (c client) closed() {
	c.t.Helper()
	if rest := c.rest(); rest != "" {
		c.t.Fatalf("got %.200q, want a close", rest)
	}
}

// rest returns all that arrives until the server closes the connection.
func (c client) rest() string {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(harness.Patience))
	rest, err := io.ReadAll(c)
	if err != nil && !strings.Contains(err.Error(), "connection reset") {
		c.t.Fatalf("after %d bytes: %v", len(rest), err)
	}
	return string(rest)
}

func compare(got resp.Value, want string) error {
	if text := got.String(); !matches(text, want) {
		return fmt.Errorf("got %.2000s, want %s", text, want)
	}
	return nil
}

func matches(text, want string) bool {
	return text == want || regexp.MustCompile("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*")+"$").MatchString(text)
}

func integer(n int) string { return fmt.Sprint("(integer) ", n) }

const (
	tryAgain  = "(error) TRYAGAIN …"
	uncertain = "(error) UNCERTAIN …"
	wrongType = "(error) WRONGTYPE …"
	syntax    = "(error) ERR syntax error"
)
