package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
	system "github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/test/fault"
)

// Each round has a process of its own. A panic or a hang then ends that round alone, the
// goroutines of dead nodes need not all be stopped, and no pool of timers in a library
// carries one from a bubble into the next.

const (
	// roundVariable has a worker's round, in JSON.
	roundVariable = "LATCHKEY_SIM_ROUND"
	// profileVariable names a file for a worker's CPU profile.
	profileVariable = "LATCHKEY_SIM_PROFILE"

	stacksFile = "stacks.txt"
	hangStatus = 3

	// Virtual time has hung if it stands still while the worker uses no CPU for longestIdle, or
	// while it uses longestSpin. Neither depends on how busy the machine is.
	longestIdle = 5 * time.Second
	longestSpin = 20 * time.Second
)

// WorkIfAsked must be called first by a program that calls Run, which starts that program again.
// In such a worker it runs the round, prints its report in JSON, and exits.
func WorkIfAsked() {
	if os.Getenv(roundVariable) != "" {
		work(newSimulation)
	}
}

func work(build func(fault.Setup) fault.Simulation) {
	var round fault.Round
	must(json.Unmarshal([]byte(os.Getenv(roundVariable)), &round))
	if path := os.Getenv(profileVariable); path != "" {
		file, err := os.Create(path)
		must(err)
		must(pprof.StartCPUProfile(file))
	}
	var ticks atomic.Int64
	go watch(&ticks, round.Folder)

	// The bubble's channels cannot be used outside it, but those from outside can be used in it.
	reports := make(chan *fault.Report)
	go func() {
		report := <-reports
		pprof.StopCPUProfile()
		must(json.NewEncoder(os.Stdout).Encode(report))
		os.Exit(0)
	}()
	// Only package testing can make the T that a bubble needs.
	testing.Main(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Round", F: func(t *testing.T) {
		synctest.Test(t, func(*testing.T) {
			reports <- simulate(round, build, &ticks)
			reports <- nil // which stops virtual time until the exit
		})
	}}}, nil, nil)
}

func simulate(round fault.Round, build func(fault.Setup) fault.Simulation, ticks *atomic.Int64) *fault.Report {
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			ticks.Add(1)
		}
	}()
	began := time.Now()
	ctx := bootclock.With(context.Background(), func() bootclock.Instant { return bootclock.Instant(time.Since(began)) })
	report, err := round.Simulate(ctx, build)
	must(err)
	return report
}

// watch runs outside the bubble, in real time.
func watch(ticks *atomic.Int64, folder string) {
	const interval, leastWork = time.Second, 10 * time.Millisecond
	cpuTime := func() time.Duration {
		user, kernel := system.CPUTime()
		return user + kernel
	}
	var idle, spin time.Duration
	for idle < longestIdle && spin < longestSpin {
		ticksBefore, cpuBefore := ticks.Load(), cpuTime()
		time.Sleep(interval)
		switch used := cpuTime() - cpuBefore; {
		case ticks.Load() != ticksBefore:
			idle, spin = 0, 0
		case used < leastWork:
			idle += interval
		default:
			idle, spin = 0, spin+used
		}
	}
	saveStacks(folder)
	os.Exit(hangStatus)
}

func saveStacks(folder string) {
	file, err := os.Create(filepath.Join(folder, stacksFile))
	must(err)
	must(pprof.Lookup("goroutine").WriteTo(file, 2))
	must(file.Close())
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
