// Package rig runs clusters whose network, wall clocks and disks misbehave on
// demand:
//
//	cluster := rig.Start(t, 3, rig.Options{Disk: true})
//	old := cluster.Leader()
//	cluster.Isolate(old)
//	cluster.LeaderAmong(cluster.Others(old)...).Do("SET", "k", "v")
//	cluster.LosePower(1, cluster.Nodes...)
//	cluster.Heal()
//	cluster.Start()
//
// The nodes are real processes that run the released code, with another main
// function. A fault holds from the moment its method returns, through restarts,
// until it is undone. Clients always reach every node.
package rig

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/fault/world"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Options say what kind of node to run.
type Options struct {
	// Flags are given to every node.
	Flags []string
	// Disk simulates the nodes' disks, which the disk faults need. It needs Linux.
	Disk bool
	// Patches plant bugs.
	Patches []Patch
}

// Cluster is a harness.Cluster in a world that the test controls.
type Cluster struct {
	*harness.Cluster

	t         harness.T
	options   Options
	world     *world.World
	worldFile string
}

// Start starts a cluster, and waits until each node serves.
func Start(t harness.T, size int, options Options) *Cluster {
	t.Helper()
	c := New(t, size, options)
	c.Start()
	return c
}

// New lays out a cluster and starts nothing.
func New(t harness.T, size int, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options, worldFile: filepath.Join(t.TempDir(), "world")}
	var err error
	if c.world, err = world.Open(c.worldFile); err != nil {
		t.Fatalf("%v", err)
	}
	c.Cluster = harness.New(t, size, options.Flags...)
	for _, node := range c.Nodes {
		c.admit(node)
	}
	return c
}

// Add lays out one more node, which is no founder, and does not start it.
func (c *Cluster) Add(flags ...string) *harness.Node {
	node := c.Cluster.Add(flags...)
	c.admit(node)
	return node
}

func (c *Cluster) admit(node *harness.Node) {
	c.host(node).PeerPort.Store(int32(netip.MustParseAddrPort(node.PeerAddr).Port()))
	node.Binary = Build(c.t, c.options)
	node.Env = append(node.Env, world.FileVariable+"="+c.worldFile, world.IndexVariable+"="+strconv.Itoa(c.index(node)))
	if c.options.Disk {
		node.Env = append(node.Env, world.DirVariable+"="+node.Dir)
	}
}

func (c *Cluster) index(node *harness.Node) int { return slices.Index(c.Nodes, node) }

func (c *Cluster) host(node *harness.Node) *world.Host { return &c.world.Hosts[c.index(node)] }

func (c *Cluster) path(from, to *harness.Node) *world.Path { return &c.host(from).To[c.index(to)] }

// LeaderAmong waits until one of some nodes leads with a majority, and returns it.
// Unlike Leader, it does not ask the others, which may be cut off.
func (c *Cluster) LeaderAmong(nodes ...*harness.Node) (leader *harness.Node) {
	c.t.Helper()
	harness.Eventually(c.t, "a leader", func() error {
		for _, leader = range nodes {
			if leader.Info("raft")["raft_role"] == "leader" {
				_, err := leader.Try("EXISTS", "rig:ready")
				return err
			}
		}
		return errors.New("none leads")
	})
	return leader
}

// Block holds up all that one node sends to another. Neither can dial the other.
func (c *Cluster) Block(from, to *harness.Node) { c.path(from, to).Blocked.Store(true) }

// Firewall holds up the connections that one node dials to another. Those that
// the other dials work both ways.
func (c *Cluster) Firewall(from, to *harness.Node) { c.path(from, to).Firewalled.Store(true) }

// Reject breaks the connections between two nodes and refuses new ones, so that
// each looks to the other as if its process had ended.
func (c *Cluster) Reject(a, b *harness.Node) {
	c.path(a, b).Rejected.Store(true)
	c.path(b, a).Rejected.Store(true)
	c.Cut(a, b)
}

// Isolate blocks both ways between some nodes and all the rest.
func (c *Cluster) Isolate(side ...*harness.Node) {
	for _, inside := range side {
		for _, outside := range c.Nodes {
			if !slices.Contains(side, outside) {
				c.Block(inside, outside)
				c.Block(outside, inside)
			}
		}
	}
}

// Delay makes all that one node sends to another take longer.
func (c *Cluster) Delay(from, to *harness.Node, by time.Duration) {
	c.path(from, to).Delay.Store(int64(by))
}

// Cut breaks each connection between two nodes, in the middle of its next
// message. They can dial again at once.
func (c *Cluster) Cut(a, b *harness.Node) {
	c.path(a, b).Cuts.Add(1)
	c.path(b, a).Cuts.Add(1)
}

// Heal ends every fault of the network. What was held up is delivered.
func (c *Cluster) Heal() {
	for _, from := range c.Nodes {
		for _, to := range c.Nodes {
			path := c.path(from, to)
			path.Blocked.Store(false)
			path.Firewalled.Store(false)
			path.Rejected.Store(false)
			path.Delay.Store(0)
		}
	}
}

// StepClock moves the wall clocks of some nodes, forward or back.
func (c *Cluster) StepClock(by time.Duration, nodes ...*harness.Node) {
	for _, node := range nodes {
		c.host(node).WallOffset.Add(int64(by))
	}
}

// WallClock returns what a node's wall clock shows.
func (c *Cluster) WallClock(node *harness.Node) time.Time { return c.host(node).WallClock() }

// Disk returns the conditions of a node's disk.
func (c *Cluster) Disk(node *harness.Node) *disk.Conditions {
	c.t.Helper()
	if !c.options.Disk {
		c.t.Fatalf("disk faults need rig.Options.Disk")
	}
	return &c.host(node).Disk
}

// SetDisk gives a node's disk a fault, or with disk.Healthy ends it.
func (c *Cluster) SetDisk(node *harness.Node, fault disk.Fault) {
	c.t.Helper()
	c.Disk(node).Set(fault)
}

// LosePower kills those of some nodes that are running, all at once, and drops or
// tears what any of them had not synced. A test that has itself written to a data
// directory calls disk.SyncAll on it first.
func (c *Cluster) LosePower(seed uint64, nodes ...*harness.Node) {
	c.t.Helper()
	running := slices.DeleteFunc(slices.Clone(nodes), func(n *harness.Node) bool { return !n.Launched() })
	for _, node := range running {
		node.Abort()
	}
	for _, node := range running {
		node.Wait()
	}
	for _, node := range nodes {
		c.Disk(node)
		if err := disk.LosePower(node.Dir, rand.New(rand.NewPCG(seed, uint64(c.index(node))))); err != nil {
			c.t.Fatalf("cutting the power of %s: %v", node.ID, err)
		}
	}
}
