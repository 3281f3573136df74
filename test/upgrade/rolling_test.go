package upgrade

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// The blocks of commands under "Upgrade" in the operations guide.
const (
	upgradeStep = iota
	statusStep
	raiseStep
	backStep
	steps
)

// guide follows the operations guide. Each node's folder stands for its /etc/latchkey,
// and a link in it for its installed package.
type guide struct {
	t       *testing.T
	cluster *harness.Cluster
	blocks  []string
	folders map[*harness.Node]string
}

func TestTheGuidesUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	released, present := harness.ReleasedNode(t), harness.NodeBinary(t)
	g := newGuide(t, released)
	c := g.cluster
	locks := holdLocks(t, c)

	follow := func(step int, node *harness.Node, binary string, leads bool) {
		if leads {
			c.Lead(node)
		}
		stop := loadOthers(t, c, node)
		g.run(step, node, binary)
		g.awaitStatus()
		if step == raiseStep && node == c.Nodes[len(c.Nodes)-1] {
			awaitLatestLevel(t, c)
			compareOrFail(t, c) // with the load going on at the new level
		}
		stop()
		if isOld := node.Info()["latchkey_version"] == harness.Release; isOld != (binary == released) {
			t.Fatalf("%s runs the wrong release after step %d", node.ID, step)
		}
		compareOrFail(t, c)
	}
	for i, node := range c.Nodes {
		follow(upgradeStep, node, present, i != 1)
	}
	c.Nodes[0].Do("RAFT.SNAPSHOT") // which the old release must read
	follow(backStep, c.Nodes[0], released, true)
	follow(upgradeStep, c.Nodes[0], present, true)
	for i, node := range c.Nodes {
		expectLevel(t, c, level.First)
		follow(raiseStep, node, present, i != 2)
	}
	locks.check(context.Background())
	c.Converge()
}

func newGuide(t *testing.T, binary string) *guide {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "operations.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Upgrade\n")
	section, _, _ = strings.Cut(section, "\n## ")
	g := &guide{t: t, cluster: harness.New(t, 3), folders: map[*harness.Node]string{}}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		g.blocks = append(g.blocks, block[1])
	}
	if len(g.blocks) != steps {
		t.Fatalf("the guide has %d blocks of commands, and this test knows %d", len(g.blocks), steps)
	}
	for _, node := range g.cluster.Nodes {
		g.folders[node] = t.TempDir()
		node.Binary = filepath.Join(g.folders[node], "latchkey-node")
		node.Flags = append(node.Flags, "--env-file", filepath.Join(g.folders[node], "latchkey.env"))
		g.shell(node, `dpkg "$PACKAGE"; echo LATCHKEY_LOG_LEVEL=info >/etc/latchkey/latchkey.env`, binary)
	}
	g.cluster.Start()
	return g
}

func (g *guide) run(step int, node *harness.Node, binary string) {
	for line := range strings.Lines(g.blocks[step]) {
		if line == "systemctl restart latchkey\n" {
			node.Stop()
			node.Start()
		} else if output, status := g.shell(node, line, binary); status != 0 {
			g.t.Fatalf("%s gives status %d: %s", line, status, output)
		}
	}
}

func (g *guide) shell(node *harness.Node, line, binary string) (output string, status int) {
	const standIns = `dpkg() { ln -sf "${@: -1}" /etc/latchkey/latchkey-node; }; latchkey() { "$TOOL" "$@"; }; `
	cmd := exec.Command("bash", "-euc", strings.ReplaceAll(standIns+line, "/etc/latchkey", `"$FOLDER"`))
	cmd.Env = harness.Environ("PACKAGE="+binary, "LEVEL=1", "FOLDER="+g.folders[node], "TOOL="+harness.ToolBinary(g.t),
		"LATCHKEY_ADDR="+strings.Join(g.cluster.Addrs(), ","))
	return harness.Run(g.t, cmd)
}

func (g *guide) awaitStatus() {
	const nearZero = 30
	harness.Eventually(g.t, "every node to be back", func() error {
		output, status := g.shell(g.cluster.Nodes[0], g.blocks[statusStep], "")
		lines, back := strings.Split(output, "\n"), 0
		for _, line := range lines[1:] {
			row := map[string]string{}
			for i, value := range strings.Fields(line) {
				if headings := strings.Fields(lines[0]); i < len(headings) {
					row[headings[i]] = value
				}
			}
			if lag, err := strconv.Atoi(row["LAG"]); err == nil && lag < nearZero && (row["ROLE"] == "leader" || row["ROLE"] == "follower") {
				back++
			}
		}
		if status != 0 || back < len(g.cluster.Nodes) {
			return fmt.Errorf("the status is %d:\n%s", status, output)
		}
		return nil
	})
}
