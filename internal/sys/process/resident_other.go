//go:build !linux

package process

// ResidentBytes returns the memory that Go has taken and not given back.
func ResidentBytes() int64 {
	return metric("/memory/classes/total:bytes") - metric("/memory/classes/heap/released:bytes")
}

func reservedBytes() (all, writable int64) { return 0, 0 }
