package sim

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// mishapVariable has a worker of this test go wrong in its bubble.
const mishapVariable = "LATCHKEY_SIM_MISHAP"

var mishaps = map[string]func(){
	"panic": func() { panic("a mishap") },
	"hang": func() {
		var mu sync.Mutex
		for range 2 {
			go holdAcrossAWait(&mu)
		}
	},
}

func holdAcrossAWait(mu *sync.Mutex) {
	mu.Lock()
	defer mu.Unlock()
	time.Sleep(time.Second)
}

func TestMain(m *testing.M) {
	if mishap := mishaps[os.Getenv(mishapVariable)]; mishap != nil {
		work(func(setup fault.Setup) fault.Simulation {
			time.AfterFunc(time.Second, mishap)
			return newSimulation(setup)
		})
	}
	WorkIfAsked()
	os.Exit(m.Run())
}

func TestPromisesHoldInTheSimulation(t *testing.T) {
	t.Parallel()
	for _, round := range []fault.Round{
		{Nodes: 3, Duration: 30 * time.Second}, {Nodes: 5, Duration: 30 * time.Second}, {Nodes: 3, Shards: 3, Duration: 20 * time.Second},
	} {
		round.Seed, round.Pace, round.Dir = rand.Uint64N(1_000_000), DefaultPace, filepath.Join(harness.Root(t), ".tools", "sim")
		report, err := Run(t.Context(), round)
		if err != nil {
			t.Fatal(err)
		}
		if len(report.Violations) > 0 || report.Faults() == 0 {
			t.Errorf("%v\n%s", report, report.Details())
		}
	}
}

func TestAPanicAndAHangAreViolationsThatLeaveTheirEvidence(t *testing.T) {
	t.Parallel()
	for mishap, inStacks := range map[string]string{"panic": "a mishap", "hang": "holdAcrossAWait"} {
		round := fault.Round{Seed: 1, Nodes: 3, Duration: time.Minute, Pace: DefaultPace, Dir: t.TempDir()}
		report, err := runIn(t.Context(), os.Args[0], round, mishapVariable+"="+mishap)
		if err != nil || !slices.Equal(report.Objectors(), []string{mishap}) {
			t.Fatalf("a %s gave %v and %v", mishap, report, err)
		}
		for file, want := range map[string]string{stacksFile: inStacks, "history.txt": "seed 1", "n1.log": "started", "report.txt": "FAILED"} {
			if content, err := os.ReadFile(filepath.Join(report.Evidence, file)); !strings.Contains(string(content), want) {
				t.Errorf("after a %s, %s lacks %q (error: %v)", mishap, file, want, err)
			}
		}
	}
}
