package server

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestConnectionsOutliveTheLeader(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	s, doomed := stageOf(t, cluster), cluster.Nodes[2]
	older, younger, reader, subscriber, cache, queued, writer := s.client(0), s.client(0), s.client(0), s.client(0), s.resp3(0), s.client(0), s.client(1)
	older.block("BLPOP q 0")
	younger.block("BLPOP q 0")
	reader.block("XREAD BLOCK 0 STREAMS s $")
	subscriber.do("SUBSCRIBE news", ack("subscribe", "news", 1))
	cache.do("CLIENT TRACKING ON; GET k", "OK", "(nil)")
	queued.do("MULTI; INCR n", "OK", "QUEUED")

	cluster.Lead(doomed)
	doomed.Kill()
	queued.send("EXEC; GET n")
	writer.do("RPUSH q 1 2; XADD s 1-1 f v; PUBLISH news once; SET k v; PUBLISH news end", integer(2), `"1-1"`, "(integer) …", "OK", "(integer) …")
	older.hear(`["q", "1"]`)
	younger.hear(`["q", "2"]`)
	reader.hear(`[["s", [["1-1", ["f", "v"]]]]]`)
	subscriber.hear(message("news", "once"), message("news", "end"))
	cache.hear(invalidate("k"))
	queued.hear("[(integer) 1]", `"1"`)
}

func TestConnectionsLearnThatTheirNodeSkippedEntries(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	s, behind := stageOf(t, cluster), cluster.Nodes[0]
	worker, subscriber, cache := s.client(0), s.client(0), s.resp3(0)
	worker.block("BLPOP q 0")
	subscriber.do("SUBSCRIBE news", ack("subscribe", "news", 1))
	cache.do("CLIENT TRACKING ON; GET k", "OK", "(nil)")

	behind.Pause()
	// A new leader has nothing on its way to the paused node.
	writer := s.client(1)
	writer.do("SET first 1", "OK")
	for _, node := range cluster.Up() {
		node.Kill()
		node.Start()
	}
	writer = s.client(1)
	for range 100 {
		writer.ask("INCR filler")
	}
	writer.do("RPUSH q x; SET k v; PUBLISH news missed", integer(1), "OK", "(integer) …")
	cluster.Converge()
	for _, node := range cluster.Up() {
		node.Do("RAFT.SNAPSHOT")
	}
	behind.Resume()

	worker.hear(`["q", "x"]`)
	cache.hear(`(push) ["invalidate", (nil)]`)
	subscriber.closed()
}

// impatient is a cluster whose first node soon gives up on a command. A little later it
// closes the connections that have needed a leader, so a test must not go on using those.
func impatient(t *testing.T) (*harness.Cluster, stage) {
	t.Parallel()
	cluster := harness.New(t, 3)
	cluster.Nodes[0].Flags = append(cluster.Nodes[0].Flags, "--request-timeout", "1s")
	cluster.Start()
	return cluster, stageOf(t, cluster)
}

// isolate leaves the first node alone, once it knows that it has no leader.
func isolate(cluster *harness.Cluster, s stage) {
	cluster.Nodes[1].Kill()
	cluster.Nodes[2].Kill()
	s.client(0).await("INFO raft", `…raft_leader_id:\r…`)
}

// awaitService waits until a write goes through a node.
func awaitService(t *testing.T, node *harness.Node) {
	harness.Eventually(t, "a write", func() error {
		_, err := node.Try("SET", "ready", "1")
		return err
	})
}

func TestWithoutAMajority(t *testing.T) {
	cluster, s := impatient(t)
	pipeline, transaction, stale, subscriber, worker := s.client(0), s.client(0), s.client(0), s.client(0), s.client(0)
	s.client(1).do("SET k v", "OK")
	stale.do("READONLY", "OK")
	stale.await("GET k", `"v"`)
	isolate(cluster, s)

	pipeline.send("SET a 1; PING; GET k; CLIENT GETNAME; SET b 1; BLPOP q 0; SUBSCRIBE news; INCR n")
	transaction.send("WATCH k; MULTI; SET c 1; PING; EXEC; EXEC")
	subscriber.send("SUBSCRIBE news")
	worker.send("BLPOP q 0")
	stale.do("GET k; READWRITE; GET k", `"v"`, "OK", tryAgain)
	pipeline.hear(tryAgain, "PONG", tryAgain, "(nil)", tryAgain, tryAgain, tryAgain, tryAgain)
	transaction.hear(tryAgain, "OK", "QUEUED", "QUEUED", tryAgain, "(error) ERR EXEC without MULTI")
	subscriber.hear(tryAgain)
	worker.hear(tryAgain)
	s.client(0).do("PING; HELLO; INFO raft; RAFT.DIGEST", "PONG", "[…]", `"…"`, "[…]")

	cluster.Start()
	awaitService(t, cluster.Nodes[0])
	s.client(0).await("MGET a b c n", "[(nil), (nil), (nil), (nil)]")
}

// Clients resend a whole pipeline after TRYAGAIN, so none of it may take effect,
// even if the cluster is back in time for its later parts.
func TestCommandsBehindAFailedOneFailWithIt(t *testing.T) {
	const commands = 5000
	cluster, s := impatient(t)
	c := s.client(0)
	isolate(cluster, s)
	c.send("INCR n; CLIENT GETNAME; " + strings.Repeat("INCR n; ", commands) + "PING")
	c.hear(tryAgain)
	cluster.Start()
	c.hear("(nil)")
	for range commands {
		c.hear(tryAgain)
	}
	c.hear("PONG")
	awaitService(t, cluster.Nodes[0])
	s.client(0).await("GET n", "(nil)")
}

// The rest of a long pipeline may still be on its way when its start fails.
func TestAFailureReachesTheRestOfAPipelineThatArrivesLater(t *testing.T) {
	cluster, s := impatient(t)
	c := s.client(0)
	isolate(cluster, s)
	if _, err := io.WriteString(c, "INCR n\r\nINCR "); err != nil {
		t.Fatal(err)
	}
	c.hear(tryAgain)
	cluster.Start()
	awaitService(t, cluster.Nodes[0])
	// If the node has been cut off meanwhile, it has closed the connection.
	_, _ = io.WriteString(c, "n\r\nQUIT\r\n")
	_, _ = io.Copy(io.Discard, c)
	s.client(1).do("GET n", "(nil)")
}

// Some libraries share one connection among all callers, so it is never quiet.
func TestAClientThatNeverPausesIsToldOfAFailure(t *testing.T) {
	cluster, s := impatient(t)
	c := s.client(0)
	isolate(cluster, s)
	c.send("SET k v")
	c.chatter("PING\r\n")
	c.hear(tryAgain, "PONG")
}

// chatter sends a request over and over, until the connection or the test ends.
func (c client) chatter(request string) {
	var sender sync.WaitGroup
	sender.Go(func() {
		for err := error(nil); err == nil; time.Sleep(100 * time.Microsecond) {
			_, err = io.WriteString(c, request)
		}
	})
	c.t.Cleanup(func() {
		_ = c.Close()
		sender.Wait()
	})
}

func TestAWriteThatLeftItsNodeIsUncertain(t *testing.T) {
	cluster, s := impatient(t)
	// On a loaded machine the node may lose its leader before the write leaves.
	for round := 0; ; round++ {
		key := fmt.Sprint("n", round)
		cluster.Lead(cluster.Nodes[1])
		awaitService(t, cluster.Nodes[0])
		c := s.client(0)
		cluster.Nodes[1].Pause()
		cluster.Nodes[2].Pause()
		c.send(fmt.Sprintf("INCR %s; CLIENT GETNAME; INCR behind", key))
		reply := c.Receive()
		c.hear("(nil)", tryAgain)
		cluster.Nodes[1].Resume()
		cluster.Nodes[2].Resume()
		awaitService(t, cluster.Nodes[0])
		got := s.client(1).ask("MGET behind " + key).String()
		if compare(reply, uncertain) == nil && (got == `[(nil), "1"]` || got == "[(nil), (nil)]") {
			return
		}
		if compare(reply, tryAgain) != nil || got != "[(nil), (nil)]" || round == 10 {
			t.Fatalf("round %d: the reply was %s, and the keys are %s", round, reply, got)
		}
	}
}

// A node that hears nothing must not let its clients believe that nothing happens.
func TestThoseWhoWaitLearnThatTheirNodeIsCutOff(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3)
	cluster.Nodes[0].Flags = append(cluster.Nodes[0].Flags, "--request-timeout", "4s")
	cluster.Start()
	s := stageOf(t, cluster)
	waiter, worker, reader, subscriber, cache := s.client(0), s.client(0), s.client(0), s.client(0), s.resp3(0)
	s.client(1).do("LOCK.ACQUIRE job holder 600000", "(integer) …")
	waiter.block("LOCK.ACQUIRE job waiter 600000 WAIT 600000")
	worker.block("BLPOP q 0")
	reader.block("XREAD BLOCK 0 STREAMS s $")
	subscriber.do("SUBSCRIBE news", ack("subscribe", "news", 1))
	cache.do("CLIENT TRACKING ON; GET k", "OK", "(nil)")

	isolate(cluster, s)
	waiter.hear(uncertain)
	worker.hear(tryAgain)
	reader.hear(tryAgain)
	subscriber.closed()
	cache.hear(`(push) ["invalidate", (nil)]`)
	cluster.Start()
	s.client(1).await("LOCK.INFO job", `…"waiters", []]`)
}

func TestGracefulStop(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	s, stopping := stageOf(t, cluster), cluster.Nodes[0]
	cluster.Lead(stopping)
	idle, worker, waiter, subscriber, busy, deaf, other := s.client(0), s.client(0), s.client(0), s.client(0), s.client(0), s.client(0), s.client(1)
	idle.do("LOCK.ACQUIRE job holder 600000", "(integer) …")
	worker.block("BLPOP q 0; SET behind 1")
	waiter.block("LOCK.ACQUIRE job waiter 600000 WAIT 600000")
	subscriber.do("SUBSCRIBE news", ack("subscribe", "news", 1))
	deaf.Do("SET", "large", strings.Repeat("x", 1<<20))
	deaf.send(strings.Repeat("GET large; ", 16) + "SET deaf 1")
	other.await("GET deaf", `"1"`)
	busy.chatter(strings.Repeat("INCR n\r\n", 10))
	busy.hear(integer(1))

	replies := make(chan string, 1)
	go func() {
		rest, _ := io.ReadAll(busy)
		replies <- string(rest)
	}()
	stopping.Stop()
	worker.hear(tryAgain, tryAgain)
	waiter.hear("(error) …")
	for _, c := range []client{idle, worker, waiter, subscriber} {
		c.closed()
	}
	// Whatever was applied was answered, so a client may resend the rest.
	answered := 1 + strings.Count(<-replies, ":")
	other.do("GET n; GET behind; RPUSH q x; LLEN q", strconv.Quote(strconv.Itoa(answered)), "(nil)", integer(1), integer(1))
}
