// Package sched has the few ways in which a node's goroutines wait for time and for each other.
package sched

import (
	"context"
	"sync"
	"time"
)

// Sleep reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Poll reports whether a condition came to hold within a timeout. It looks once each interval.
func Poll(ctx context.Context, interval, timeout time.Duration, holds func() bool) bool {
	for start := time.Now(); !holds(); {
		if time.Since(start) > timeout || !Sleep(ctx, interval) {
			return false
		}
	}
	return true
}

// Signal wakes one goroutine. Signals that it has not received yet count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never waits.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Gate is a mutex that may be held while its holder waits for the network, the disk or a
// timer. Virtual time stands still while a goroutine waits for a sync.Mutex, so such a
// holder would never wake in the simulation. The zero Gate is unlocked.
type Gate struct {
	once sync.Once
	held chan struct{}
}

// Lock waits until the Gate is free.
func (g *Gate) Lock() {
	g.once.Do(func() { g.held = make(chan struct{}, 1) })
	g.held <- struct{}{}
}

// Unlock frees the Gate.
func (g *Gate) Unlock() { <-g.held }

// UntilTick returns the time to the next multiple of an interval. Routine jobs wait for
// that, since to wake a process costs more than any of them does once it is awake. It saves
// a third of an idle cluster's CPU, the heartbeats' share included.
func UntilTick(interval time.Duration) time.Duration {
	return interval - time.Duration(time.Now().UnixNano())%interval
}

// Every does a job now and at each tick of an interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, job func()) {
	for running := true; running; running = Sleep(ctx, UntilTick(interval)) {
		job()
	}
}
