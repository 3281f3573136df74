package main

import (
	"sync"
	"sync/atomic"
)

// inBackground calls each function at least once, and again and again until stop
// is called or the run ends. stop waits for the calls that have begun.
func inBackground(r *run, work ...func()) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, turn := range work {
		running.Go(func() {
			for more := true; more; more = !stopped.Load() {
				turn()
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	r.Cleanup(stop)
	return stop
}
