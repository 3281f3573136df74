package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func numsub(channel string, count int) string {
	return fmt.Sprintf(`[%q, (integer) %d]`, channel, count)
}

func TestSubscribersAreCountedOnEveryNode(t *testing.T) {
	th := newTheatre(t)

	th.both("by PUBLISH and PUBSUB, in scripts and transactions too", func(s stage) {
		for node := range 3 {
			s.client(node).do(fmt.Sprintf("SUBSCRIBE news own%d; PSUBSCRIBE n*; SSUBSCRIBE news", node),
				ack("subscribe", "news", 1), `["subscribe", …`, ack("psubscribe", "n*", 3), ack("ssubscribe", "news", 1))
		}
		for node := range 3 {
			c := s.client(node)
			for command, want := range map[string]string{
				"PUBLISH news x": integer(6), "PUBLISH none x": integer(3), "SPUBLISH news x": integer(3),
				"PUBSUB NUMSUB news": numsub("news", 3), "PUBSUB SHARDNUMSUB news": numsub("news", 3), "PUBSUB NUMPAT": integer(1),
				"PUBSUB CHANNELS *1": `["own1"]`, "PUBSUB SHARDCHANNELS": `["news"]`,
			} {
				c.do(command, want)
				c.do(`EVAL "return redis.call(unpack(ARGV))" 0 `+command, want)
				c.do("MULTI; "+command+"; EXEC", "OK", "QUEUED", "["+want+"]")
			}
			c.do(`EVAL "redis.call('SET','k',redis.call('PUBLISH','news','x'))" 0; GET k`, "(nil)", `"6"`)
		}
	})

	th.both("as soon as a change is confirmed", func(s stage) {
		for i := range 30 {
			c, other := s.client(i%3), s.client((i+1)%3)
			c.do("SUBSCRIBE news", ack("subscribe", "news", 1))
			other.do("PUBSUB NUMSUB news; PUBLISH news x", numsub("news", 1), integer(1))
			if c.hear(message("news", "x")); i%2 == 0 {
				c.do("UNSUBSCRIBE", ack("unsubscribe", "news", 0))
			} else {
				c.do("RESET", "RESET")
			}
			other.do("PUBSUB NUMSUB news; PUBLISH news x", numsub("news", 0), integer(0))
		}
	})

	th.both("until they leave", func(s stage) {
		first, second := s.client(0), s.client(0)
		first.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		second.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		_ = first.Close()
		s.client(1).await("PUBSUB NUMSUB news", numsub("news", 1))
	})

	th.both("through a pipeline of changes and mistakes", func(s stage) {
		s.client(0).do("GET k; SUBSCRIBE a b; UNSUBSCRIBE a c; SUBSCRIBE; SUBSCRIBE a b; UNSUBSCRIBE b; GET k; UNSUBSCRIBE; GET k; SUBSCRIBE c",
			"(nil)", ack("subscribe", "a", 1), ack("subscribe", "b", 2), ack("unsubscribe", "a", 1), ack("unsubscribe", "c", 1), "(error) ERR wrong number…",
			ack("subscribe", "a", 2), ack("subscribe", "b", 2), ack("unsubscribe", "b", 1), "(error) ERR Can't execute…",
			ack("unsubscribe", "a", 0), "(nil)", ack("subscribe", "c", 1))
		s.client(1).do("PUBSUB CHANNELS", `["c"]`)
	})

	th.both("and each that is counted gets the message", func(s stage) {
		const rounds = 100
		c, publisher := s.client(0), s.client(1)
		counted, heard := 0, 0
		for range rounds {
			for _, change := range []string{"SUBSCRIBE news", "UNSUBSCRIBE news"} {
				c.send(change)
				if publisher.ask("PUBLISH news x").Text == "1" {
					counted++
				}
				for c.Receive().Items[0].Text == "message" {
					heard++
				}
			}
		}
		if heard != counted {
			s.t.Errorf("%d messages were counted, and %d heard", counted, heard)
		}
	})

	th.ours("with few entries for a long pipeline", func(s stage) {
		const channels = 1000
		c, before := s.client(0), th.Nodes[0].InfoInt("raft_applied_index")
		var commands []string
		for i := range channels {
			commands = append(commands, fmt.Sprint("SUBSCRIBE c", i))
		}
		c.send(strings.Join(commands, "; "))
		for i := range channels {
			c.hear(ack("subscribe", fmt.Sprint("c", i), i+1))
		}
		if entries := th.Nodes[0].InfoInt("raft_applied_index") - before; entries > channels/10 {
			s.t.Errorf("they took %d entries", entries)
		}
	})

	th.ours("up to a limit", func(s stage) {
		// A pattern counts for its compiled form, so these fill the limit.
		args, c := []string{"PSUBSCRIBE"}, s.client(0)
		for i := range 2000 {
			args = append(args, fmt.Sprintf("%01000d", i))
		}
		c.Send(args...)
		c.hear("(error) ERR the channels and patterns of this node's subscribers exceed the limit of …")
		c.do("PUBSUB NUMPAT; PSUBSCRIBE a", integer(0), ack("psubscribe", "a", 1))
	})
}

func TestSubscribersAreCountedOnlyWhileTheirNodeIsHeard(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	s, node := stageOf(t, cluster), cluster.Nodes[0]
	c, other := s.client(0), s.client(1)
	c.do("SUBSCRIBE news", ack("subscribe", "news", 1))
	cluster.Lead(cluster.Nodes[1])

	node.Pause()
	other.await("PUBSUB NUMSUB news", numsub("news", 0))
	node.Resume()
	other.await("PUBLISH news x", integer(1))
	c.hear(message("news", "x"))

	cluster.Nodes[2].Do("RAFT.SNAPSHOT")
	cluster.Nodes[2].Kill()
	cluster.Start()
	s.client(2).await("PUBSUB NUMSUB news", numsub("news", 1))

	node.Kill()
	node.Start()
	s.client(0).do("SET started 1; PUBSUB NUMSUB news", "OK", numsub("news", 0))
	cluster.Converge()
}

func TestSubscribersFromLevel1AreCountedOnceTheLevelRises(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3)
	holdsBack := cluster.Nodes[2]
	holdsBack.Env = []string{"LATCHKEY_MAX_LEVEL=1"}
	cluster.Start()
	s := stageOf(t, cluster)
	c, near, far := s.client(0), s.client(0), s.client(1)
	c.do("SUBSCRIBE news", ack("subscribe", "news", 1))
	near.do("PUBLISH news x; PUBSUB NUMSUB news; MULTI; PUBSUB CHANNELS; EXEC", integer(1), numsub("news", 1), "OK", "QUEUED", `[["news"]]`)
	near.do(`EVAL "return redis.call('PUBLISH','news','x')" 0; EVAL "return redis.call('PUBSUB','NUMPAT')" 0`,
		integer(0), "(error) ERR Unknown Redis command called from script…")
	far.do("PUBLISH news x; PUBSUB NUMSUB news", integer(0), numsub("news", 0))

	holdsBack.Kill()
	holdsBack.Env = nil
	cluster.Start()
	far.await("PUBSUB NUMSUB news", numsub("news", 1))
	far.do("PUBLISH news x", integer(1))
	cluster.Converge()
}

func TestChangesOfSubscriptionWithoutALeader(t *testing.T) {
	cluster, s := impatient(t)
	isolate(cluster, s)
	// Once these have timed out, the node is past closing its subscribers.
	for range 2 {
		s.client(0).do("SUBSCRIBE news", tryAgain)
	}
	sentinel := s.client(0)
	sentinel.do("SUBSCRIBE +switch-master +replica-reconf-done; PING",
		ack("subscribe", "+switch-master", 1), ack("subscribe", "+replica-reconf-done", 2), `["pong", ""]`)

	cluster.Start()
	s.client(1).await("PUBSUB CHANNELS", `["+replica-reconf-done", "+switch-master"]`)
}

func TestASubscriptionThatTimesOutIsNotCounted(t *testing.T) {
	cluster, s := impatient(t)
	c := s.client(0)
	cluster.Lead(cluster.Nodes[1])
	c.await("SET ready 1", "OK")
	cluster.Nodes[1].Pause()
	cluster.Nodes[2].Pause()
	c.do("SUBSCRIBE news; SET behind 1", tryAgain, tryAgain)
	cluster.Nodes[1].Resume()
	cluster.Nodes[2].Resume()
	cluster.Ready()
	c = s.client(0)
	c.await("SET ready 1", "OK")
	c.await("PUBSUB CHANNELS", "[]")
}

func TestAClientIDMeansNoOtherClientOnAnotherNode(t *testing.T) {
	t.Parallel()
	s := stageOf(t, harness.Start(t, 3))
	// Were ids counted from 1 on each node, one of these would have the other's.
	const bystanders = 200
	for range bystanders {
		s.client(0).do("PING", "PONG")
	}
	worker, c := s.client(1), s.client(0)
	id := worker.block("BLPOP q 0")
	for _, command := range []string{"CLIENT TRACKING ON REDIRECT ", "CLIENT KILL ID ", "CLIENT UNBLOCK ", "CLIENT LIST ID "} {
		c.do(command+id, "(error) ERR the client id "+id+` is of node "n2": send the command there…`)
	}
	s.client(1).do("CLIENT UNBLOCK "+id, integer(1))
	worker.hear("(nil array)")
}
