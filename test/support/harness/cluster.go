package harness

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Cluster is a set of nodes that lives as long as a test.
type Cluster struct {
	// Nodes are n1, n2 and so on.
	Nodes []*Node
	// TLS is how the harness connects, once RequireTLS has set it.
	TLS *tls.Config

	t        T
	dir      string
	password string
}

// Start starts a cluster whose nodes all get the flags, and waits until each serves.
func Start(t T, size int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, size, flags...)
	c.Start()
	return c
}

// New lays out a cluster and starts nothing.
func New(t T, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir()}
	founders := make([]string, size)
	for i := range founders {
		node := c.Add()
		founders[i] = node.ID + "=" + node.PeerAddr
	}
	for _, node := range c.Nodes {
		node.Flags = append([]string{"--peers", strings.Join(founders, ",")}, flags...)
	}
	return c
}

// Add lays out one more node, which is no founder, and does not start it.
func (c *Cluster) Add(flags ...string) *Node {
	c.t.Helper()
	id, port := "n"+strconv.Itoa(len(c.Nodes)+1), FreePort(c.t)
	node := &Node{
		ID:       id,
		Port:     port,
		Addr:     Address(port),
		PeerAddr: Address(FreePort(c.t)),
		Dir:      filepath.Join(c.dir, id),
		Flags:    flags,
		cluster:  c,
		logPath:  filepath.Join(c.dir, id+".log"),
	}
	c.Nodes = append(c.Nodes, node)
	// Cleanups run last first, so the node is dead before its ports are free.
	c.t.Cleanup(func() {
		node.finish()
		if c.t.Failed() {
			c.t.Logf("the log of %s:\n%s", id, node.logExcerpt())
		}
	})
	return node
}

// RequirePassword gives the nodes a password at their next start. The harness's
// connections then authenticate.
func (c *Cluster) RequirePassword(password string) {
	c.t.Helper()
	file := filepath.Join(c.dir, "password")
	if err := os.WriteFile(file, []byte(password+"\n"), 0o600); err != nil {
		c.t.Fatalf("%v", err)
	}
	c.password = password
	for _, node := range c.Nodes {
		node.Flags = append(node.Flags, "--password-file", file)
	}
}

// Start starts each node that is down, and waits until all serve.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, node := range c.Nodes {
		if node.process == nil {
			node.Launch()
		}
	}
	c.Ready()
}

// Kill kills every node.
func (c *Cluster) Kill() {
	c.t.Helper()
	for _, node := range c.Nodes {
		if node.process != nil {
			node.Kill()
		}
	}
}

// Up returns the nodes that are running and not paused.
func (c *Cluster) Up() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Up() })
}

// Addrs returns every node's client address.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		addrs[i] = node.Addr
	}
	return addrs
}

// Ready waits until every node that is up answers a confirmed read.
func (c *Cluster) Ready() {
	c.t.Helper()
	c.await("every node to serve", func(up []*Node) error {
		// A read would wait out its timeout for a founder that has died.
		if _, err := agreedLeader(up); err != nil {
			return err
		}
		for _, node := range up {
			if reply, err := node.Try("EXISTS", "harness:ready"); err != nil && !strings.HasPrefix(reply.Text, "MOVED") {
				return err
			}
		}
		return nil
	})
}

// Leader waits until the nodes that are up follow one of themselves, and returns
// it. On a loaded machine leadership can move at any time.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	var leader *Node
	c.await("a leader", func(up []*Node) (err error) {
		leader, err = agreedLeader(up)
		return err
	})
	return leader
}

// Followers returns the nodes that are up, but for the leader.
func (c *Cluster) Followers() []*Node {
	c.t.Helper()
	return c.Others(c.Leader())
}

// Others returns the nodes that are up, but for one.
func (c *Cluster) Others(but *Node) []*Node {
	return slices.DeleteFunc(c.Up(), func(n *Node) bool { return n == but })
}

// Lead makes a node the leader, so that a test can choose which node survives.
func (c *Cluster) Lead(node *Node) {
	c.t.Helper()
	c.await(node.ID+" to lead", func(up []*Node) error {
		leader, err := agreedLeader(up)
		if err != nil || leader == node {
			return err
		}
		_, err = leader.Try("RAFT.TRANSFER", node.ID)
		return errors.Join(fmt.Errorf("%s leads", leader.ID), err)
	})
}

// Converge waits until the nodes that are up have applied the same entries, and
// returns their digest. Two digests for one index end the test at once.
func (c *Cluster) Converge() string {
	c.t.Helper()
	c.Ready()
	digestAt := map[string]string{}
	var digest string
	c.await("the nodes to apply the same entries", func(up []*Node) error {
		var indexes []string
		for _, node := range up {
			reply, err := node.Try("RAFT.DIGEST")
			if err != nil {
				return err
			}
			index := reply.Items[0].Text
			digest = reply.Items[1].Text
			if other, seen := digestAt[index]; seen && other != digest {
				c.t.Fatalf("the replicas have split: at index %s, %s has digest %s and another node %s", index, node.ID, digest, other)
			}
			digestAt[index] = digest
			indexes = append(indexes, index)
		}
		if len(slices.Compact(slices.Clone(indexes))) > 1 {
			return fmt.Errorf("they are at %v", indexes)
		}
		return nil
	})
	return digest
}

// await is Eventually over the nodes that are up, cut short if one dies.
func (c *Cluster) await(what string, check func(up []*Node) error) {
	c.t.Helper()
	up := c.Up()
	Eventually(c.t, what, func() error {
		for _, node := range up {
			node.mustBeAlive()
		}
		return check(up)
	})
}

func agreedLeader(nodes []*Node) (*Node, error) {
	var leader *Node
	var views []string
	for _, node := range nodes {
		reply, err := node.Try("INFO", "raft")
		if err != nil {
			return nil, err
		}
		info := ParseInfo(reply.Text)
		if info["raft_role"] == "leader" {
			leader = node
		}
		views = append(views, fmt.Sprintf("%q in term %s", info["raft_leader_id"], info["raft_term"]))
	}
	if leader == nil || len(slices.Compact(slices.Clone(views))) > 1 {
		return nil, fmt.Errorf("the nodes follow %s", strings.Join(views, ", "))
	}
	return leader, nil
}
