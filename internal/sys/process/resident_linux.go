package process

import (
	"fmt"
	"os"
)

// ResidentBytes returns the physical memory in use, or 0 without /proc.
func ResidentBytes() int64 {
	_, resident, _ := memoryUse()
	return resident
}

// reservedBytes returns the address space that has no memory behind it, and the part of
// that which is writable.
func reservedBytes() (all, writable int64) {
	mapped, resident, data := memoryUse()
	return mapped - resident, max(data-resident, 0)
}

func memoryUse() (mapped, resident, data int64) {
	var other int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &mapped, &resident, &other, &other, &other, &data)
	page := int64(os.Getpagesize())
	return mapped * page, resident * page, data * page
}
