package security

import (
	"errors"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// leaveBehind has a node miss some commands, and come back while the other nodes
// are frozen. The function that it returns lets them go on.
func leaveBehind(t *testing.T, cluster *harness.Cluster, commands ...string) (_ *harness.Node, resume func()) {
	behind := cluster.Nodes[2]
	do(behind, "SET k secret")
	do(behind, "RAFT.SNAPSHOT") // so that it starts with the old users
	behind.Kill()
	admin := cluster.Nodes[0].Dial(t)
	for _, command := range commands {
		expect(t, admin, command, "")
	}
	others := cluster.Up()
	for _, node := range others {
		node.Pause()
	}
	behind.Start()
	harness.Eventually(t, "the snapshot to be loaded", func() error {
		if behind.Info()["db0"] == "" {
			return errors.New("there are no keys")
		}
		return nil
	})
	return behind, func() {
		for _, node := range others {
			node.Resume()
		}
	}
}

// sendEach opens a connection for each command, and sends that after some others.
func sendEach(t *testing.T, node *harness.Node, first []string, commands ...string) map[string]*realredis.Conn {
	conns := map[string]*realredis.Conn{}
	for _, command := range commands {
		conn := node.DialAnonymously(t)
		for _, opening := range first {
			expect(t, conn, opening, "")
		}
		conn.Send(strings.Fields(command)...)
		conns[command] = conn
	}
	return conns
}

func expectEach(t *testing.T, conns map[string]*realredis.Conn, want string) {
	t.Helper()
	for command, conn := range conns {
		if got := conn.Receive(); !strings.Contains(got.String(), want) {
			t.Errorf("%s gave %s, want %s", command, got, want)
		}
	}
}

var probes = []string{"GET k", "SET k v", "WATCH k", "SUBSCRIBE news", "CLIENT LIST", "CLIENT TRACKING ON BCAST", "RAFT.TRANSFER", "ACL LIST"}

func TestANodeThatIsBehindHonoursNoOldPassword(t *testing.T) {
	t.Parallel()
	cluster := startWithPassword(t, 3)
	do(cluster.Nodes[0], "ACL SETUSER old on >pw ~* +@all")
	behind, resume := leaveBehind(t, cluster, "ACL DELUSER old", "ACL SETUSER new on >pw ~* +@all", "ACL SETUSER default off")

	withNoLeader := []string{"HELLO 3 AUTH default " + filePassword, "PING", "INFO", "RAFT.DIGEST", "CLIENT SETNAME me", "SELECT 0", "READONLY"}
	byFile := sendEach(t, behind, withNoLeader, probes...)
	old, added := sendEach(t, behind, nil, "AUTH old pw"), sendEach(t, behind, nil, "AUTH new pw")
	resume()
	expectEach(t, byFile, "NOAUTH")
	expectEach(t, old, "WRONGPASS")
	expectEach(t, added, "OK")
}

func TestANodeThatIsBehindIsNotOpenToAll(t *testing.T) {
	t.Parallel()
	behind, resume := leaveBehind(t, harness.Start(t, 3), "ACL SETUSER default >pw")
	anonymous := sendEach(t, behind, nil, probes...)
	stale := sendEach(t, behind, []string{"READONLY"}, "GET k")
	transaction := sendEach(t, behind, []string{"MULTI", "SET k v"}, "EXEC")
	guessing := sendEach(t, behind, []string{"AUTH default wrong"}, "GET k")
	knowing := sendEach(t, behind, []string{"AUTH default pw"}, "GET k")
	resume()
	for _, conns := range []map[string]*realredis.Conn{anonymous, stale, transaction, guessing} {
		expectEach(t, conns, "NOAUTH")
	}
	expectEach(t, knowing, "secret")
	expect(t, logIn(t, behind, "default"), "GET k", "secret")
}

func TestAChangeOfRightsHoldsAtOnceOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	admin, follower := cluster.Leader().Dial(t), cluster.Followers()[0]
	expect(t, admin, "ACL SETUSER app on >pw ~*", "OK")
	app := logIn(t, follower, "app")
	for _, c := range []struct{ rule, command, want string }{
		{"+set", "SET k v", "OK"}, {"-set", "SET k v", "NOPERM"},
		{"+raft.transfer", "RAFT.TRANSFER nobody", "ERR"}, {"-@admin", "RAFT.TRANSFER nobody", "NOPERM"},
		{"+get", "GET k", "v"}, {"resetkeys", "GET k", "NOPERM"},
	} {
		follower.Pause()
		expect(t, admin, "ACL SETUSER app "+c.rule, "OK")
		app.Send(strings.Fields(c.command)...)
		follower.Resume()
		if got := app.Receive(); !strings.HasPrefix(got.Text, c.want) {
			t.Errorf("after %s, %s gave %s", c.rule, c.command, got)
		}
	}
}
