package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
)

// run stands where the harness expects a test.
type run struct {
	dir      string
	chart    *chart
	cleanups []func()
	failed   atomic.Bool
}

// perform runs one part of the benchmark, cleans up, and reports whether it ran
// without error.
func perform(dir string, headlines *chart, part func(*run)) bool {
	r := &run{dir: dir, chart: headlines}
	done := make(chan struct{})
	go func() { // Fatalf ends this goroutine
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(r.cleanups) {
				cleanup()
			}
		}()
		part(r)
	}()
	<-done
	return !r.Failed()
}

// apart runs a piece whose servers are gone before the next piece begins.
func (r *run) apart(piece func(*run)) {
	if !perform(r.dir, r.chart, piece) {
		r.failed.Store(true)
		runtime.Goexit()
	}
}

func (r *run) Helper() {}

func (r *run) Cleanup(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *run) Failed() bool { return r.failed.Load() }

func (r *run) TempDir() string {
	r.must(os.MkdirAll(r.dir, 0o755))
	dir, err := os.MkdirTemp(r.dir, "")
	r.must(err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (r *run) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (r *run) Errorf(format string, args ...any) {
	r.failed.Store(true)
	r.Logf("bench: "+format, args...)
}

func (r *run) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r *run) must(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

// number reads a figure that another program has printed.
func (r *run) number(text string) float64 {
	figure, err := strconv.ParseFloat(text, 64)
	r.must(err)
	return figure
}
