package daemon

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/internal/sys/reclaim"
)

// memoryLimit is the value of --memory-limit. It is 0 if none is given.
type memoryLimit limits.Memory

// largestMemory is far beyond any host, and keeps sums of its shares from overflowing.
const largestMemory = 1 << 56

var sizePattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([a-z]*)$`)

// sizeUnits has the units of CONFIG SET, and those of Kubernetes.
var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1e3, "kb": 1 << 10, "ki": 1 << 10, "kib": 1 << 10,
	"m": 1e6, "mb": 1 << 20, "mi": 1 << 20, "mib": 1 << 20,
	"g": 1e9, "gb": 1 << 30, "gi": 1 << 30, "gib": 1 << 30,
	"t": 1e12, "tb": 1 << 40, "ti": 1 << 40, "tib": 1 << 40,
}

func (m *memoryLimit) UnmarshalText(text []byte) error {
	size := strings.ToLower(strings.TrimSpace(string(text)))
	if size == "" || size == "0" {
		*m = 0
		return nil
	}
	parts := sizePattern.FindStringSubmatch(size)
	if parts == nil || sizeUnits[parts[2]] == 0 {
		return fmt.Errorf("%q is not a size, such as 512MB or 1.5GiB", text)
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // too many digits give infinity
	switch bytes := number * sizeUnits[parts[2]]; {
	case bytes < float64(limits.LeastMemory):
		return fmt.Errorf("%q is less than the %d MiB that a node needs", text, limits.LeastMemory/limits.MiB)
	case bytes > largestMemory:
		return fmt.Errorf("%q is more than any host has", text)
	default:
		*m = memoryLimit(bytes)
		return nil
	}
}

// enforce returns the limit that is given, or else the system's, and tells Go's collector.
func (m memoryLimit) enforce() limits.Memory {
	limit := limits.Memory(m)
	if limit == 0 {
		limit = min(max(limits.Memory(process.MemoryLimit()), limits.LeastMemory), largestMemory)
	}
	reclaim.LimitMemory(min(int64(limit), max(process.HeapRoom(), int64(limits.LeastMemory))))
	return limit
}
