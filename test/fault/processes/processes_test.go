package fault

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func evidenceDir(t *testing.T) string { return filepath.Join(harness.Root(t), ".tools", "fault") }

func TestLongPromisesHoldUnderFaults(t *testing.T) {
	harness.Long(t)
	for _, nodes := range []int{3, 5} {
		round := Round{Seed: rand.Uint64N(1_000_000), Nodes: nodes, Duration: 30 * time.Second, Pace: DefaultPace, Dir: evidenceDir(t)}
		round.DefaultTimeout = nodes == 3
		report, err := round.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Log(report)
		if len(report.Violations) > 0 {
			t.Error(report.Details())
		}
	}
}

func TestThePlantsStillFitTheSource(t *testing.T) {
	for _, plant := range Plants {
		for _, patch := range plant.Patches {
			source, err := os.ReadFile(filepath.Join(harness.Root(t), patch.File))
			if err != nil || strings.Count(string(source), patch.Old) != 1 {
				t.Errorf("%s needs %q once in %s (error: %v)", plant.Name, patch.Old, patch.File, err)
			}
		}
	}
}

func TestLongPlantedBugsAreCaught(t *testing.T) {
	harness.Long(t)
	if os.Getenv("LATCHKEY_PLANT_BUGS") != "1" {
		t.Skip("builds a node for each bug, so it runs only with LATCHKEY_PLANT_BUGS=1")
	}
	for _, plant := range Plants {
		t.Run(plant.Name, func(t *testing.T) {
			t.Parallel()
			finding, err := plant.Hunt(t.Context(), 1, 3*time.Minute, evidenceDir(t))
			if err != nil {
				t.Fatal(err)
			}
			t.Log(finding)
		})
	}
}
