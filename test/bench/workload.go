package main

import (
	"fmt"
	"slices"
	"strings"
)

// operation is a command of redis-benchmark, or one of the steps that it lacks.
type operation string

const (
	opSet   operation = "SET"
	opGet   operation = "GET"
	opHSet  operation = "HSET"
	opZAdd  operation = "ZADD"
	opLPush operation = "LPUSH"
	opMix   operation = "MIX"
	opLock  operation = "LOCK"
	opSetNX operation = "SETNX"
)

type workload struct {
	operation      operation
	clients, depth int
	// oneLock has all clients want the same lock.
	oneLock bool
	// headline is the workload's label in the chart, if it is there.
	headline string
}

func (w workload) String() string {
	switch {
	case w.oneLock:
		return fmt.Sprintf("%s c%d one", w.operation, w.clients)
	case w.operation == opLock || w.operation == opSetNX:
		return fmt.Sprintf("%s c%d own", w.operation, w.clients)
	}
	return fmt.Sprintf("%s c%d P%d", w.operation, w.clients, w.depth)
}

// goesBy reports whether the workload's name begins with some whole words.
func (w workload) goesBy(words string) bool {
	return strings.HasPrefix(strings.ToLower(w.String())+" ", strings.ToLower(strings.TrimSpace(words))+" ")
}

// chosen returns those of the workloads that --workloads asks for.
func (o options) chosen(workloads []workload) []workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		return len(o.Workloads) > 0 && !slices.ContainsFunc(o.Workloads, w.goesBy)
	})
}

// driver makes one run of a workload on a server.
type driver func() result

// respDriver drives a server that speaks Redis's protocol. Its address is asked
// before each run, since leadership may have moved.
func respDriver(r *run, opts options, w workload, address func() string) driver {
	newStep, ours := map[operation]func(*conn, workload, int) step{
		opMix: mixStep, opLock: lockStep, opSetNX: setNXStep,
	}[w.operation]
	if !ours {
		return redisBenchmark(r, opts, w, keys, address)
	}
	return func() result {
		to, steps := address(), make([]step, w.clients)
		for i := range steps {
			c := dial(r, to)
			defer c.close()
			steps[i] = newStep(c, w, i)
		}
		measured, err := repeatFor(opts.RunTime, steps)
		r.must(err)
		return measured
	}
}
