package processes

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func evidenceDir(t *testing.T) string { return filepath.Join(harness.Root(t), ".tools", "fault") }

func TestLongPromisesHoldUnderFaults(t *testing.T) {
	harness.Long(t)
	for _, nodes := range []int{3, 5} {
		round := fault.Round{Seed: rand.Uint64N(1_000_000), Nodes: nodes, Duration: 30 * time.Second, Pace: DefaultPace, Dir: evidenceDir(t)}
		round.DefaultTimeout = nodes == 3
		report, err := Run(t.Context(), round)
		if err != nil {
			t.Fatal(err)
		}
		t.Log(report)
		if len(report.Violations) > 0 {
			t.Error(report.Details())
		}
	}
}

func TestLongPlantedBugsAreCaught(t *testing.T) {
	harness.Long(t)
	if os.Getenv("LATCHKEY_PLANT_BUGS") != "1" {
		t.Skip("builds a node for each bug, so it runs only with LATCHKEY_PLANT_BUGS=1")
	}
	for _, plant := range fault.Plants {
		if plant.NeedsSimulation {
			continue
		}
		t.Run(plant.Name, func(t *testing.T) {
			t.Parallel()
			finding, err := Hunt(t.Context(), plant, 1, 3*time.Minute, evidenceDir(t))
			if err != nil {
				t.Fatal(err)
			}
			t.Log(finding)
		})
	}
}
