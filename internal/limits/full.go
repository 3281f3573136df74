package limits

// DiskReserve is the free space that a node should have, for keys of some size. The next
// snapshot is as large as the keys, and so is the log that leads up to it. The alert
// LatchkeyDiskNearlyFull has the same rule.
func DiskReserve(keyBytes int64) int64 { return 2*keyBytes + 256*MiB }

// IsPastMaxMemory reports whether keys, or locks, of some size may not grow. A maxMemory of 0 is no limit.
func IsPastMaxMemory(keyBytes, maxMemory int64) bool {
	// Programs test their handling of OOM with a limit of 1, often with no keys.
	const emptyBytes = 2
	return maxMemory > 0 && max(keyBytes, emptyBytes) > maxMemory
}
