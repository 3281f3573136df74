// Package processes runs the rounds of package fault on real processes, in real time.
package processes

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// DefaultPace is a Round.Pace that one core keeps up with.
const DefaultPace = 70 * time.Millisecond

// Run is the fault.Runner of real processes.
func Run(ctx context.Context, round fault.Round) (*fault.Report, error) {
	return round.Run(ctx, newCluster)
}

// Hunt is Plant.Hunt, with rounds that are short and busy.
func Hunt(ctx context.Context, plant fault.Plant, seed uint64, limit time.Duration, dir string) (finding string, _ error) {
	return plant.Hunt(ctx, Run, fault.Round{Seed: seed, Duration: 5 * time.Second, Pace: 10 * time.Millisecond, Dir: dir}, limit)
}

// cluster is a fault.Cluster on package rig.
type cluster struct {
	rig   *rig.Cluster
	t     harness.T
	nodes []*fault.Node
	tool  string
	// target returns the cluster that backups are restored into.
	target func() *harness.Cluster
}

func newCluster(setup fault.Setup) fault.Cluster {
	flags := []string{"--snapshot-bytes", strconv.FormatInt(setup.SnapshotBytes, 10)}
	if setup.RequestTimeout != 0 {
		flags = append(flags, "--request-timeout", setup.RequestTimeout.String())
	}
	c := &cluster{
		rig: rig.New(setup.T, setup.Nodes, rig.Options{Flags: flags, Disk: true, Patches: setup.Patches}),
		t:   setup.T, target: sync.OnceValue(func() *harness.Cluster { return harness.Start(setup.T, 1) }),
	}
	if len(setup.Workloads) == 0 || slices.Contains(setup.Workloads, "backups") {
		c.tool = harness.ToolBinary(setup.T)
	}
	for _, node := range c.rig.Nodes {
		node.HasDefaultTimeout = true
		c.nodes = append(c.nodes, &fault.Node{ID: node.ID, Addr: node.Addr, PeerAddr: node.PeerAddr, Machine: machine{node, c}})
	}
	return c
}

func process(node *fault.Node) *harness.Node { return node.Machine.(machine).Node }

func (c *cluster) Nodes() []*fault.Node          { return c.nodes }
func (c *cluster) Dialer() fault.DialFunc        { return new(net.Dialer).DialContext }
func (c *cluster) Block(from, to *fault.Node)    { c.rig.Block(process(from), process(to)) }
func (c *cluster) Firewall(from, to *fault.Node) { c.rig.Firewall(process(from), process(to)) }
func (c *cluster) Cut(a, b *fault.Node)          { c.rig.Cut(process(a), process(b)) }
func (c *cluster) Heal()                         { c.rig.Heal() }

func (c *cluster) Delay(from, to *fault.Node, by time.Duration) {
	c.rig.Delay(process(from), process(to), by)
}

func (c *cluster) Backup(file string) error { return c.runTool(c.rig.Addrs(), "backup", file) }

func (c *cluster) Restore(file string) (*fault.Node, error) {
	return &fault.Node{ID: "target", Addr: c.target().Nodes[0].Addr}, c.runTool(c.target().Addrs(), "restore", "--force", file)
}

func (c *cluster) runTool(addrs []string, args ...string) error {
	const timeout = 3 * time.Second // which some faults outlast
	cmd := exec.Command(c.tool, args...)
	cmd.Env = harness.Environ("LATCHKEY_ADDR="+strings.Join(addrs, ","), "LATCHKEY_TIMEOUT="+timeout.String())
	if output, status := harness.Run(c.t, cmd); status != 0 {
		return fmt.Errorf("status %d: %s", status, strings.TrimSpace(output))
	}
	return nil
}

// machine is a fault.Machine.
type machine struct {
	*harness.Node
	cluster *cluster
}

func (m machine) CutPower()                  { m.Abort() }
func (m machine) StepClock(by time.Duration) { m.cluster.rig.StepClock(by, m.Node) }
func (m machine) WallClock() time.Time       { return m.cluster.rig.WallClock(m.Node) }
func (m machine) Disk() *disk.Conditions     { return m.cluster.rig.Disk(m.Node) }
func (m machine) LoseUnsynced(seed uint64)   { m.cluster.rig.LosePower(seed, m.Node) }

func (m machine) Wipe() {
	if err := disk.Wipe(m.Dir); err != nil {
		m.cluster.t.Fatalf("%v", err)
	}
}
