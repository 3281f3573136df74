package scenarios

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func awaitAtLeast(t *testing.T, node *harness.Node, field string, least int64) {
	t.Helper()
	harness.Eventually(t, field, func() error {
		if got := node.InfoInt(field); got < least {
			return fmt.Errorf("it is %d, want at least %d", got, least)
		}
		return nil
	})
}

func awaitNoClientMemory(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, "the clients' memory to be given back", func() error {
		if got := node.InfoInt("mem_clients_normal"); got != 0 {
			return fmt.Errorf("%d bytes are held", got)
		}
		return nil
	})
}

func send(t *testing.T, conn net.Conn, requests string) {
	t.Helper()
	_, err := io.WriteString(conn, requests)
	must(t, err)
}

func isOfSize(t *testing.T, conn *realredis.Conn, want int) {
	t.Helper()
	if reply := conn.Receive(); len(reply.Text) != want {
		t.Fatalf("got %.200s, want %d bytes", reply, want)
	}
}

func TestLongClientsThatReadNothingAreSlowedAndThenClosed(t *testing.T) {
	harness.Long(t)
	for _, level := range []string{"1", "2"} {
		cluster := harness.New(t, 1)
		node := cluster.Nodes[0]
		node.Env = []string{"LATCHKEY_MAX_LEVEL=" + level}
		underUlimit(t, "-d 409600", node)
		cluster.Start()
		node.Do("SET", "k", strings.Repeat("x", limits.MiB))
		var stalled []net.Conn
		for range 8 {
			conn := node.Dial(t)
			send(t, conn, strings.Repeat("GET k\r\n", 300))
			stalled = append(stalled, conn)
		}
		reader := node.Dial(t)
		send(t, reader, strings.Repeat("GET k\r\n", 300))
		for range 300 {
			isOfSize(t, reader, limits.MiB)
		}
		awaitAtLeast(t, node, "evicted_clients", 1)
		for _, conn := range stalled {
			conn.Close()
		}
		awaitNoClientMemory(t, node)
	}
}

// A client that reads is served in full, though each of these alone passes the limit.
func TestLongStockClientsAreServedPastMaxmemoryClients(t *testing.T) {
	harness.Long(t)
	node, ctx := smallNodes(t, 1).Nodes[0], context.Background()
	large, value := strings.Repeat("x", 15*limits.MiB), strings.Repeat("y", limits.MiB)
	node.Do("MSET", "large", large, "value", value)
	node.Do("CONFIG", "SET", "maxmemory-clients", "3%")
	client := node.Client(t)
	var all errgroup.Group
	check := func(cmd *redis.StringCmd, want string) error {
		if cmd.Val() != want {
			return fmt.Errorf("got %d bytes and %w, want %d", len(cmd.Val()), cmd.Err(), len(want))
		}
		return nil
	}
	for range 16 {
		all.Go(func() error { return check(client.Get(ctx, "large"), large) })
	}
	for range 4 {
		all.Go(func() error { return client.Set(ctx, "large", large, 0).Err() })
		all.Go(func() error {
			pipeline := client.Pipeline()
			pipeline.Incr(ctx, "count")
			for range 110 {
				pipeline.Get(ctx, "value")
			}
			replies, err := pipeline.Exec(ctx)
			for i := 1; i < len(replies) && err == nil; i++ {
				err = check(replies[i].(*redis.StringCmd), value)
			}
			return err
		})
	}
	must(t, all.Wait())
	is(t, node.Do("GET", "count"), `"4"`)
	fails(t, node.Dial(t).Do("MGET", "large", "large", "large", "large", "large"), "the limit of 66 MiB")
	awaitNoClientMemory(t, node)
}

func TestLongAllThatAClientHoldsCounts(t *testing.T) {
	harness.Long(t)
	value := strings.Repeat("x", limits.MiB)
	for name, hold := range map[string]func(t *testing.T, node *harness.Node, conn *realredis.Conn){
		"half a request": func(t *testing.T, _ *harness.Node, conn *realredis.Conn) {
			send(t, conn, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$20000000\r\n"+strings.Repeat(value, 10))
			fails(t, conn.Receive(), "maxmemory-clients")
		},
		"a transaction": func(t *testing.T, _ *harness.Node, conn *realredis.Conn) {
			conn.Do("MULTI")
			for range 10 {
				is(t, conn.Do("SET", "k", value), "QUEUED")
			}
			fails(t, conn.Receive(), "maxmemory-clients")
		},
		"messages": func(_ *testing.T, node *harness.Node, conn *realredis.Conn) {
			conn.Do("SUBSCRIBE", "c")
			for range 24 {
				node.Do("PUBLISH", "c", value)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.Start(t, 1).Nodes[0]
			node.Do("CONFIG", "SET", "maxmemory-clients", "8mb")
			hold(t, node, node.Dial(t))
			awaitAtLeast(t, node, "evicted_clients", 1)
			awaitNoClientMemory(t, node)
			is(t, node.Do("EXISTS", "k"), "(integer) 0")
		})
	}
}

// A stock client would send its whole pipeline again, and so apply the write twice.
func TestLongAClientThatHasWrittenIsSlowedAndNotClosed(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	node.Do("SET", "k", strings.Repeat("x", limits.MiB))
	node.Do("CONFIG", "SET", "maxmemory-clients", "16mb")
	writer := node.Dial(t)
	send(t, writer, "INCR count\r\n"+strings.Repeat("GET k\r\n", 60))
	awaitAtLeast(t, node, "mem_clients_normal", 12*limits.MiB)
	// Both stall, and the writer first. The other holds half of the limit, in a request.
	send(t, node.Dial(t), "*2\r\n$4\r\nECHO\r\n$20000000\r\n"+strings.Repeat("x", 9*limits.MiB))
	awaitAtLeast(t, node, "evicted_clients", 1)
	is(t, writer.Receive(), "(integer) 1")
	for range 60 {
		isOfSize(t, writer, limits.MiB)
	}
}

func TestIdleConnectionsLeaveTheNodeItsDescriptors(t *testing.T) {
	t.Parallel()
	web := harness.Address(harness.FreePort(t))
	cluster := harness.New(t, 1, "--http-listen", web)
	node := cluster.Nodes[0]
	underUlimit(t, "-n 1024", node)
	cluster.Start()
	first := node.Dial(t)
	maxClients := harness.ParseInfo(first.Do("INFO", "clients").Text)["maxclients"]
	is(t, first.Do("CONFIG", "GET", "maxclients"), `["maxclients", "`+maxClients+`"]`)

	served := 1
	for range 1030 {
		conn := realredis.Dial(t, "tcp", node.Addr)
		send(t, conn, "PING\r\n")
		must(t, conn.SetReadDeadline(time.Now().Add(harness.Patience)))
		switch line, err := bufio.NewReader(conn).ReadString('\n'); line {
		case "+PONG\r\n":
			served++
		case "-ERR max number of clients reached\r\n":
		default:
			t.Fatalf("after %d clients: %q, %v", served, line, err)
		}
	}
	if strconv.Itoa(served) != maxClients || served < 700 {
		t.Errorf("%d clients are served, and maxclients is %s", served, maxClients)
	}
	for range 400 {
		for _, address := range []string{node.Addr, node.PeerAddr, web} {
			realredis.Dial(t, "tcp", address)
		}
	}
	for range 8 { // enough for new segments
		is(t, first.Do("SET", "k", strings.Repeat("x", limits.MiB)), "OK")
	}
	is(t, first.Do("RAFT.SNAPSHOT"), "OK")
	health, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + web + "/healthz")
	must(t, err)
	must(t, health.Body.Close())
}

func TestIdleClientsGiveWayWhenDescriptorsRunShort(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	subscriber := node.Dial(t)
	subscriber.Do("SUBSCRIBE", "c")
	idle := node.Dial(t)
	idle.Do("PING")
	for range 200 {
		node.Dial(t).Do("PING")
	}
	latest := node.Dial(t)
	latest.Do("PING")
	must(t, unix.Prlimit(node.Pid(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 300, Max: 300}, nil))
	if _, err := idle.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("the idlest client reads %v", err)
	}
	is(t, latest.Do("PUBLISH", "c", "m"), "(integer) 1")
	is(t, subscriber.Receive(), `["message", "c", "m"]`)
}

// The node keeps such a connection until its last reply is sent, which here is never.
func TestAClientThatQuitsAndReadsNothingIsClosed(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	node.Do("SET", "k", strings.Repeat("x", limits.MiB))
	send(t, node.Dial(t), "MGET"+strings.Repeat(" k", 24)+"\r\nQUIT\r\n")
	harness.Eventually(t, "the QUIT", func() error {
		if list := node.Do("CLIENT", "LIST").Text; !strings.Contains(list, "cmd=quit") {
			return errors.New(list)
		}
		return nil
	})
	node.Do("CONFIG", "SET", "maxmemory-clients", "8mb")
	awaitAtLeast(t, node, "evicted_clients", 1)
	awaitNoClientMemory(t, node)
}
