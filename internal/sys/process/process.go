// Package process reports what this process is using, and sets how the system treats it.
package process

import (
	"runtime/metrics"
	"syscall"
	"time"
)

// HeapBytes returns the size of the objects that have not been collected.
func HeapBytes() int64 { return metric("/memory/classes/heap/objects:bytes") }

// LiveBytes returns the size of the objects that the last collection kept.
func LiveBytes() int64 { return metric("/gc/heap/live:bytes") }

// CPUTime returns the time spent running the program, and the kernel for it.
func CPUTime() (user, system time.Duration) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano())
}

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
