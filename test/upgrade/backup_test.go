package upgrade

import (
	"path/filepath"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestEachToolBacksUpTheOtherRelease(t *testing.T) {
	t.Parallel()
	released, file := harness.New(t, 1), filepath.Join(t.TempDir(), "backup")
	released.Nodes[0].Binary = harness.ReleasedNode(t)
	released.Start()
	old, fresh := released.Nodes[0], harness.Start(t, 1).Nodes[0]
	for value, move := range map[string]struct {
		tool     string
		from, to *harness.Node
	}{
		"up":                   {harness.ToolBinary(t), old, fresh},
		"down":                 {harness.ToolBinary(t), fresh, old},
		"down by the old tool": {harness.ReleasedTool(t), fresh, old},
	} {
		move.from.Do("SET", "k", value)
		runTool(t, move.tool, move.from, "backup", file)
		runTool(t, move.tool, move.to, "restore", "--force", file)
		if got := move.to.Do("GET", "k").Text; got != value {
			t.Errorf("%s: the key has %q", value, got)
		}
	}
}
