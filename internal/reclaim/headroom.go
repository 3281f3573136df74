package reclaim

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Go lets the heap double between collections, which is dear when the heap is
	// the database. It may grow by a quarter, or by more while that is little.
	leastPercent  = 25
	mostPercent   = 400
	headroomBytes = 32 << 20
)

// LimitHeadroom sets how far the heap may grow past what is live, now and after
// each collection for the life of the process. GOGC, if set, decides instead.
func LimitHeadroom() {
	if os.Getenv("GOGC") == "" {
		adjustHeadroom(0)
	}
}

func adjustHeadroom(previous int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := percentFor(live[0].Value.Uint64())
	if percent != previous { // setting it stops the world
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), adjustHeadroom, percent)
}

func percentFor(liveBytes uint64) int {
	percent := min(100*headroomBytes/max(liveBytes, 1), mostPercent)
	return max(int(percent)/leastPercent, 1) * leastPercent
}
