package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// awaitClients waits until a node has only so many connections, beside the one that asks.
func (s stage) awaitClients(node, count int) {
	s.t.Helper()
	onlooker := s.client(node)
	defer onlooker.Close()
	onlooker.await("INFO clients", fmt.Sprintf(`…connected_clients:%d\r…`, count+1))
}

// abandon sends commands and leaves. A node takes a close that comes at once for
// the end of a client's input, so there must be a pause.
func (s stage) abandon(node int, commands ...string) {
	var clients []client
	for _, command := range commands {
		c := s.client(node)
		c.send(command)
		clients = append(clients, c)
	}
	time.Sleep(300 * time.Millisecond)
	for _, c := range clients {
		_ = c.Close()
	}
}

func TestACommandThatWaitsOrGrantsIsWithdrawnWithItsClient(t *testing.T) {
	for name, prepare := range map[string]func(*harness.Cluster){
		"plain": func(*harness.Cluster) {},
		// The login waits for the leader, and the command is submitted only then.
		"with TLS and a password": func(c *harness.Cluster) { c.RequireTLS(); c.RequirePassword("secret") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.New(t, 3)
			prepare(cluster)
			cluster.Start()
			s := stageOf(t, cluster)
			s.client(1).do("RPUSH q job; ZADD z 1 job; XADD s 1-1 f v; XGROUP CREATE s g 0", integer(1), integer(1), `"1-1"`, "OK")
			cluster.Nodes[1].Kill()
			cluster.Nodes[2].Kill()
			c := s.client(0)
			c.await("INFO raft", `…raft_leader_id:\r…`)

			s.abandon(0, "BLPOP q 0", "BRPOP q 0", "BLMPOP 0 1 q LEFT", "BLMOVE q to LEFT LEFT 0", "BRPOPLPUSH q to 0",
				"BZPOPMIN z 0", "BZPOPMAX z 0", "BZMPOP 0 1 z MIN", "XREADGROUP GROUP g me BLOCK 0 STREAMS s >",
				"LOCK.ACQUIRE job me 600000", "LOCK.ACQUIREALL 2 job other me 600000 WAIT 600000",
				"SET before 1; BLPOP q 0; SET behind 1")
			cluster.Start()
			s.awaitClients(0, 1)
			c.do("LLEN q; ZCARD z; XPENDING s g; LOCK.INFO job; MGET before behind",
				integer(1), integer(1), "[(integer) 0, …", "(nil)", `["1", (nil)]`)
		})
	}
}

func TestACommandIsNotSentAgainForAClientThatHasLeft(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	s := stageOf(t, cluster)
	s.client(1).do("RPUSH q job", integer(1))
	// Were the first node to lead, the command would be in its log.
	for isFollower := false; !isFollower; {
		cluster.Lead(cluster.Nodes[1])
		cluster.Nodes[1].Pause()
		cluster.Nodes[2].Pause()
		if isFollower = cluster.Nodes[0].Info("raft")["raft_role"] != "leader"; !isFollower {
			cluster.Nodes[1].Resume()
			cluster.Nodes[2].Resume()
		}
	}
	s.abandon(0, "BLPOP q 0")
	cluster.Nodes[1].Kill()
	cluster.Nodes[2].Kill()
	cluster.Start()
	s.awaitClients(0, 0)
	s.client(0).do("LLEN q", integer(1))
}

func TestAJobGoesToTheWaiterBehindThoseWhoHaveLeft(t *testing.T) {
	t.Parallel()
	const leavers = 20
	cluster := harness.Start(t, 3)
	s := stageOf(t, cluster)
	var workers []client
	for i := range leavers + 1 {
		workers = append(workers, s.client(0))
		workers[i].block("BLPOP q 0")
	}
	cluster.Lead(cluster.Nodes[1])
	// The node may learn of the job before it has read up to the ends of the connections.
	cluster.Nodes[0].Pause()
	s.client(1).do("RPUSH q job", integer(1))
	for _, c := range workers[:leavers] {
		c.send(strings.Repeat("PING; ", 5000) + "PING")
		_ = c.Close()
	}
	cluster.Nodes[0].Resume()
	workers[leavers].hear(`["q", "job"]`)
}
