package server

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// These scenes go by the order in which things happen, and not by how long they take.

const (
	endless = `"while true do end"`
	// slowUntilOvertaken takes some 10 ms, until three other clients have had their turns.
	slowUntilOvertaken = `"if #redis.call('LPOS', 'order', 'quick', 'COUNT', 0) < 3 then for i = 1, 3000000 do end end ` +
		`return redis.call('RPUSH', 'order', 'slow')"`
)

var errNotYet = errors.New("not yet")

// slowCommand takes well over 100 ms. The race detector slows Lua thirtyfold.
func slowCommand() string {
	if harness.Race() {
		return `EVAL "for i = 1, 5000000 do end" 0`
	}
	return `EVAL "for i = 1, 50000000 do end" 0`
}

// inBackground sends a command, and delivers its reply.
func (c client) inBackground(command string) <-chan resp.Value {
	reply := make(chan resp.Value, 1)
	c.send(command)
	go func() {
		var value resp.Value
		defer func() { reply <- value }() // even if the test fails
		value = c.Receive()
	}()
	return reply
}

func awaitCommit(t *testing.T, cluster *harness.Cluster, index int64) {
	t.Helper()
	for _, node := range cluster.Nodes {
		harness.Eventually(t, node.ID+" to learn of the commit", func() error {
			if node.InfoInt("raft_commit_index") < index {
				return errNotYet
			}
			return nil
		})
	}
}

func TestLeasesAreRenewedWhileASlowCommandIsApplied(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3, "--request-timeout", "3s")
	cluster.RequirePassword("secret")
	cluster.Start()
	s := stageOf(t, cluster)
	holder := s.client(1)
	holder.do("CONFIG SET script-budget 100000; ACL SETUSER jobs on >pw ~* +@all", "OK", "OK")
	token := holder.ask("LOCK.ACQUIRE kept alice 60000").String()
	holder.do("LOCK.ACQUIRE released alice 60000; LOCK.ACQUIRE scripted alice 60000", "(integer) …", "(integer) …")
	waiter := s.client(2)
	waiter.block("LOCK.ACQUIRE released bob 60000 WAIT 60000")
	leader := cluster.Leader()
	applied := leader.InfoInt("raft_commit_index")

	// The transaction outlasts the test.
	s.client(0).send(`MULTI; LOCK.RELEASE released alice; EVAL "redis.call('LOCK.BR' .. 'EAK', 'scr' .. 'ipted')" 0; EVAL ` + endless + " 0; EXEC")
	awaitCommit(t, cluster, applied+2) // the transaction and its fence
	handedOver := waiter.Receive().String()
	waiter.do("LOCK.RENEW released bob 60000", handedOver)
	doubted := []<-chan resp.Value{s.client(1).inBackground("LOCK.RENEW released alice 60000"), s.client(2).inBackground("LOCK.RENEW scripted alice 60000")}
	for node := range 3 {
		c := client{cluster.Nodes[node].DialAnonymously(t), s, node}
		c.do("AUTH jobs pw", "OK")
		for range 50 { // in all, more entries than Raft queues
			c.do("LOCK.RENEW kept alice 60000", token)
		}
		s.client(node).do("LOCK.RENEW kept alice 60000", token)
	}
	data := []<-chan resp.Value{s.client(0).inBackground("SET k v"), s.client(2).inBackground("LOCK.ACQUIRE kept bob 1000")}
	for _, reply := range slices.Concat(doubted, data) {
		if text := (<-reply).Text; !strings.HasPrefix(text, "UNCERTAIN") && !strings.HasPrefix(text, "TRYAGAIN") {
			t.Errorf("a command that must wait for the transaction got %q", text)
		}
	}
	refused := []<-chan resp.Value{s.client(1).inBackground("GET k"), s.client(2).inBackground("RAFT.TRANSFER"), s.client(0).inBackground("ACL LIST")}
	for _, reply := range refused {
		if text := (<-reply).Text; !strings.HasPrefix(text, "TRYAGAIN this node is busy with a slow command") {
			t.Errorf("a command that must catch up got %q", text)
		}
	}
	status := exec.Command(harness.ToolBinary(t), "status", "--addr", "redis://:secret@"+leader.Addr)
	if output, code := harness.Run(t, status); code != 0 || !strings.Contains(output, "slow command") {
		t.Errorf("latchkey status exits %d: %s", code, output)
	}

	leader.Kill() // and the contender's acquire has been cancelled by now
	for _, node := range cluster.Up() {
		client{node.Dial(t), s, 0}.await("LOCK.RENEW kept alice 60000", token)
	}
	cluster.Kill()
}

// It is not parallel, since three more endless scripts would leave the other tests no CPU.
func TestANodeCanLeadTwiceWhileASlowCommandIsApplied(t *testing.T) {
	cluster := harness.Start(t, 3)
	s := stageOf(t, cluster)
	holder := s.client(0)
	holder.do("CONFIG SET script-budget 100000", "OK")
	token := holder.ask("LOCK.ACQUIRE kept alice 60000").String()
	before := cluster.Leader().InfoInt("raft_commit_index")
	s.client(0).send("EVAL " + endless + " 0") // it outlasts the test
	awaitCommit(t, cluster, before+1)
	for range cluster.Nodes { // so there is one term more than there are nodes
		time.Sleep(2 * peer.ProbeInterval) // in which the leader's routine jobs come to wait for the script
		leader := cluster.Leader()
		leader.Pause()
		client{cluster.Leader().Dial(t), s, 0}.await("LOCK.RENEW kept alice 60000", token)
		leader.Resume()
	}
	cluster.Kill()
}

func TestALongReadHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	s := stageOf(t, cluster)
	writer := s.client(0)
	writer.do("CONFIG SET script-budget 100000", "OK")
	sha := writer.ask(`SCRIPT LOAD "redis.log(redis.LOG_WARNING, 'reading') while redis.call('GET', 'n') ~= '2' do end"`).Text
	s.client(0).send("SET n 0; EVALSHA_RO " + sha + " 0; SET n 0") // it outlasts the test
	harness.Eventually(t, "the read to begin", func() error {
		if !strings.Contains(cluster.Nodes[0].Log(), "reading") {
			return errNotYet
		}
		return nil
	})
	writer.do("INCR n; INCR n; GET n", integer(1), integer(2), `"2"`)
	cluster.Kill()
}

func TestNeighbours(t *testing.T) {
	th := newTheatre(t)

	th.ours("a pipeline of slow scripts takes turns", func(s stage) {
		const scripts = 100
		slow := s.client(0)
		slow.send(strings.Repeat("EVAL "+slowUntilOvertaken+" 0; ", scripts) + "PING")
		for node := range 3 {
			s.client(node).await("EXISTS order", integer(1))
			s.client(node).do("RPUSH order quick", "(integer) …")
		}
		slow.hear(append(slices.Repeat([]string{"(integer) …"}, scripts), "PONG")...)
		slow.do("LLEN order; LINDEX order -1", integer(scripts+3), `"slow"`)
	})

	th.ours("every node's slow log has the culprit, and not those who waited", func(s stage) {
		for node := range 3 {
			s.client(node).do("SLOWLOG RESET", "OK")
		}
		s.client(0).do("CONFIG SET slowlog-log-slower-than 50000", "OK")
		slow := s.client(0).inBackground(slowCommand())
		for asker := s.client(1); len(slow) == 0; time.Sleep(time.Millisecond) {
			asker.ask("INFO")
		}
		s.client(1).await("SLOWLOG GET", `…"EVAL", "for i…"node:…`)
		s.client(1).do("SLOWLOG LEN", integer(1))
	})
}

func TestLongTheTimeSpentApplyingBringsOnASnapshot(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	harness.Eventually(t, "a snapshot", func() error {
		node.Do("EVAL", "for i = 1, 50000000 do end", "0")
		if node.InfoInt("raft_snapshot_index") == 0 {
			return errNotYet
		}
		return nil
	})
}
