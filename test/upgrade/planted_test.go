package upgrade

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// plantedGates are those of what testdata/planted_*.go add.
var plantedGates = []string{"PlantedCommand", "PlantedOption", "PlantedSetting", "PlantedForm"}

func TestLongAGateThatIsLeftOutSplitsTheReplicas(t *testing.T) {
	harness.Long(t)
	harness.ReleasedNode(t)
	binary, changes := buildWithSwitches(t)
	run := func(t *testing.T, leftOut string) error {
		c, w := harness.New(t, 2), newWorkload(t, 1)
		c.Nodes[0].Binary = harness.ReleasedNode(t)
		c.Nodes[1].Binary, c.Nodes[1].Env = binary, []string{"GATE_LEFT_OUT=" + leftOut}
		c.Start()
		w.isPlanted = leftOut != ""
		w.rows = append(w.rows, &command.Spec{Name: "planted", Arity: 2, Flags: command.Write, Syntax: "key", Run: func(*command.Call) {}})
		set := *server.Table().Named("set")
		set.Syntax += " [PLANTED]"
		w.rows[slices.Index(w.rows, server.Table().Named("set"))] = &set
		w.settings = append(w.settings, resp.Value{Text: "planted"}, resp.Value{Text: "0"})
		return w.run(w.trials(), c.Nodes[1], func() error { return compare(c) })
	}
	t.Run("none", func(t *testing.T) {
		if err := run(t, ""); err != nil {
			t.Fatal(err)
		}
	})
	for _, gate := range append(changes, plantedGates...) {
		t.Run(gate, func(t *testing.T) {
			err := run(t, gate)
			if !errors.As(err, new(splitError)) {
				t.Fatalf("the workload does not show what %s changes (error: %v)", gate, err)
			}
			t.Logf("%.200v", err)
		})
	}
}

// buildWithSwitches builds a node in which a variable moves any one gate to level 1. It
// also returns the names of the changes to logged commands.
func buildWithSwitches(t *testing.T) (binary string, changes []string) {
	root, dir := harness.Root(t), t.TempDir()
	path := filepath.Join(root, "fsm", "level", "changes.go")
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	logged, others, _ := strings.Cut(string(source), "\n)\n")
	change := regexp.MustCompile(`(\w+) +Change = (\d+)`)
	for _, match := range change.FindAllStringSubmatch(logged, -1) {
		changes = append(changes, match[1])
	}
	if len(changes) == 0 {
		t.Fatalf("found no changes in %s", path)
	}
	logged = change.ReplaceAllString(strings.Replace(logged, "const (", "var (", 1), `$1 = Change(Gate("$1", $2))`)
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": {
		path: filepath.Join(dir, "changes.go"),
		filepath.Join(root, "fsm", "level", "gate.go"):    filepath.Join(root, "test", "upgrade", "testdata", "gate.go"),
		filepath.Join(root, "fsm", "planted.go"):          filepath.Join(root, "test", "upgrade", "testdata", "planted_commands.go"),
		filepath.Join(root, "fsm", "state", "planted.go"): filepath.Join(root, "test", "upgrade", "testdata", "planted_settings.go"),
	}})
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "changes.go"), []byte(logged+"\n)\n"+others), 0o600),
		os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return harness.Build(t, "node-with-switches", "./cmd/node", "-overlay", filepath.Join(dir, "overlay.json")), changes
}
