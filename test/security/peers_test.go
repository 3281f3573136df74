package security

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// passwordFlags returns the flags of a node with a password of its own, or with none.
func passwordFlags(t *testing.T, password string) []string {
	if password == "" {
		return nil
	}
	file := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte(password), 0o600))
	return []string{"--password-file", file}
}

// setPassword takes effect at the node's next start.
func setPassword(t *testing.T, node *harness.Node, password string) {
	for i := slices.Index(node.Flags, "--password-file"); i >= 0; i = slices.Index(node.Flags, "--password-file") {
		node.Flags = slices.Delete(node.Flags, i, i+2)
	}
	node.Flags = append(node.Flags, passwordFlags(t, password)...)
}

func awaitField(t *testing.T, c *harness.Cluster, field, want string) {
	t.Helper()
	harness.Eventually(t, field+" to be "+want, func() error {
		for _, node := range c.Up() {
			if got := node.Info()[field]; got != want {
				return fmt.Errorf("it is %q on %s", got, node.ID)
			}
		}
		return nil
	})
}

func expectTurnedAway(t *testing.T, member, newcomer *harness.Node, reason string) {
	t.Helper()
	newcomer.Launch()
	harness.Eventually(t, newcomer.ID+" to be refused", func() error {
		if members := member.Do("RAFT.MEMBERS"); strings.Contains(members.String(), newcomer.PeerAddr) {
			t.Fatalf("%s has joined: %s", newcomer.ID, members)
		}
		if !newcomer.Exited() {
			return errors.New("it runs")
		}
		return nil
	})
	if status := newcomer.Wait(); status != 1 || !strings.Contains(newcomer.Log(), reason) {
		t.Errorf("%s exited with %d; want 1, and %q in its log", newcomer.ID, status, reason)
	}
}

func TestOnlyANodeThatKnowsThePasswordJoins(t *testing.T) {
	t.Parallel()
	c := startWithPassword(t, 1)
	member := c.Nodes[0]
	newcomer := func(password string) *harness.Node {
		return c.Add(append(passwordFlags(t, password), "--join", member.PeerAddr)...)
	}
	do(member, "ACL SETUSER other on >another-users ~* +@all")
	for _, password := range []string{"", "wrong", "another-users"} {
		expectTurnedAway(t, member, newcomer(password), "--password-file")
	}
	newcomer(filePassword).Start()
	awaitField(t, c, "raft_voters", "2")
}

func TestANodeWithAPasswordJoinsNoClusterThatLacksIt(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1)
	expectTurnedAway(t, c.Nodes[0], c.Add(append(passwordFlags(t, filePassword), "--join", c.Nodes[0].PeerAddr)...), "--password-file")
}

func TestAFounderMustKnowThePassword(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 2)
	c.RequirePassword(filePassword)
	founder, stranger := c.Nodes[0], c.Nodes[1]
	founder.Start()
	setPassword(t, stranger, "")
	expectTurnedAway(t, founder, stranger, "--password-file")
	setPassword(t, stranger, filePassword)
	c.Start()
}

func TestAMemberMustKnowThePassword(t *testing.T) {
	t.Parallel()
	c := startWithPassword(t, 3)
	stranger := c.Nodes[2]
	stranger.Kill()
	do(c.Nodes[0], "SET k secret")
	setPassword(t, stranger, "")
	stranger.Launch()
	awaitLog(t, stranger, "do not know the same password")
	awaitLog(t, c.Nodes[0], "do not know the same password")
	if info := stranger.DialAnonymously(t).Do("INFO").Text; strings.Contains(info, "db0:") {
		t.Errorf("it has been sent the data: %s", info)
	}
}

func TestThePasswordIsChangedWithNoOutage(t *testing.T) {
	t.Parallel()
	for name, old := range map[string]string{"from another": filePassword, "from none": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t, 3)
			if old != "" {
				c.RequirePassword(old)
			}
			c.Start()
			do(c.Nodes[0], "ACL SETUSER default >new")
			c.RequirePassword("new") // moves the clients
			c.Converge()
			for _, node := range c.Nodes {
				setPassword(t, node, "new")
				node.Stop()
				do(c.Up()[0], "INCR n")
				node.Start()
				do(node, "INCR n")
			}
			c.Converge()
			if old != "" {
				expectTurnedAway(t, c.Nodes[0], c.Add(append(passwordFlags(t, old), "--join", c.Nodes[0].PeerAddr)...), "--password-file")
			}
		})
	}
}
