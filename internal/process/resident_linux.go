package process

import (
	"fmt"
	"os"
)

// ResidentBytes returns the physical memory in use, or 0 without /proc.
func ResidentBytes() int64 {
	_, resident := memoryUse()
	return resident
}

// reservedBytes returns the address space that has no memory behind it.
func reservedBytes() int64 {
	mapped, resident := memoryUse()
	return mapped - resident
}

func memoryUse() (mapped, resident int64) {
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &mapped, &resident)
	page := int64(os.Getpagesize())
	return mapped * page, resident * page
}
