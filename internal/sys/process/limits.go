package process

import (
	"math"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// MemoryLimit returns the least of the host's memory, the cgroup's limit and the
// process's own limits.
func MemoryLimit() int64 {
	reserved, _ := reservedBytes() // Go never fills most of its address space
	least := min(softLimit(syscall.RLIMIT_DATA), softLimit(syscall.RLIMIT_AS)-reserved)
	for _, source := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if limit, err := source(); err == nil { // an error means that there is no such limit
			least = min(least, int64(min(limit, math.MaxInt64)))
		}
	}
	return least
}

// SystemMemory returns the host's memory, or 0 if that is not known.
func SystemMemory() int64 {
	total, _ := memlimit.FromSystem()
	return int64(min(total, math.MaxInt64))
}

// HeapRoom returns what the limit on the process's data leaves for the heap. It counts
// the tables that Go maps at its start, though they are hardly touched.
func HeapRoom() int64 {
	_, writable := reservedBytes()
	return softLimit(syscall.RLIMIT_DATA) - writable
}

// DescriptorLimit returns how many files and sockets the process may have open now.
func DescriptorLimit() int { return int(min(softLimit(syscall.RLIMIT_NOFILE), math.MaxInt32)) }

func softLimit(resource int) int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}
