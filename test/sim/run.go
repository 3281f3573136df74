package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// DefaultPace is a Round.Pace that leaves about 60 answered operations to each fault.
const DefaultPace = 200 * time.Millisecond

// Run is the fault.Runner of the simulation. The round runs in a worker, on one core. A panic
// there and a hang of virtual time are violations.
func Run(ctx context.Context, round fault.Round) (*fault.Report, error) {
	program, err := workerFor(round.Patches)
	if err != nil {
		return nil, err
	}
	return runIn(ctx, program, round)
}

func workerFor(patches []rig.Patch) (program string, _ error) {
	if len(patches) == 0 {
		return os.Executable()
	}
	err := fault.Try(func(t harness.T) { program = rig.BuildPatched(t, "sim", "test/sim/cmd/sim", patches) })
	return program, err
}

func runIn(ctx context.Context, program string, round fault.Round, env ...string) (_ *fault.Report, err error) {
	if round.Folder, err = round.NewFolder(); err != nil {
		return nil, err
	}
	description, _ := json.Marshal(round) // plain data
	var output, complaints bytes.Buffer
	worker := exec.CommandContext(ctx, program)
	worker.Stdout, worker.Stderr = &output, &complaints
	// Raft draws its timeouts from package math/rand, which randautoseed=0 starts alike in each run.
	worker.Env = append(os.Environ(), roundVariable+"="+string(description), "GOMAXPROCS=1", "GOGC=400", "GOTRACEBACK=all", "GODEBUG=randautoseed=0")
	worker.Env = append(worker.Env, env...)
	err = worker.Run()
	if ctx.Err() != nil || worker.ProcessState == nil {
		return nil, errors.Join(ctx.Err(), err, os.RemoveAll(round.Folder))
	}
	report := new(fault.Report)
	if err == nil {
		err = json.Unmarshal(output.Bytes(), report)
	} else {
		report, err = explain(round, worker.ProcessState, output.String()+complaints.String())
	}
	report.CPUTime = worker.ProcessState.UserTime() + worker.ProcessState.SystemTime()
	return report, err
}

// explain makes the report of a worker that has given none.
func explain(round fault.Round, state *os.ProcessState, output string) (*fault.Report, error) {
	report := &fault.Report{Round: round, Evidence: round.Folder}
	if state.ExitCode() == hangStatus {
		const detail = "virtual time has stopped, most likely as a goroutine waits for a mutex whose holder waits for time: see " + stacksFile
		report.Violations = []fault.Violation{{Checker: "hang", Detail: detail}}
		return report, report.Save()
	}
	reason, _, _ := strings.Cut(output[max(0, strings.Index(output, "panic: ")):], "\n")
	report.Violations = []fault.Violation{{Checker: "panic", Detail: fmt.Sprintf("the worker has ended with %v, and says %q: see %s", state, reason, stacksFile)}}
	return report, errors.Join(os.WriteFile(filepath.Join(round.Folder, stacksFile), []byte(output), 0o644), report.Save())
}
