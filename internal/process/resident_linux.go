package process

import (
	"fmt"
	"os"
)

// ResidentBytes returns the physical memory in use, or 0 without /proc.
func ResidentBytes() int64 {
	var mapped, resident int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &mapped, &resident)
	return resident * int64(os.Getpagesize())
}
