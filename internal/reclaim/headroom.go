package reclaim

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// Go lets the heap double between collections, which is dear when the heap is
	// the database. It may grow by a quarter, or by more while that is little.
	leastPercent  = 25
	mostPercent   = 400
	headroomBytes = 32 << 20
)

// headroom guards the collector's one setting.
var headroom struct {
	sync.Mutex
	isLimited bool
}

// LimitHeadroom sets how far the heap may grow past what is live, now and after
// each collection for the life of the process. GOGC, if set, decides instead.
func LimitHeadroom() {
	if os.Getenv("GOGC") == "" {
		adjustHeadroom(struct{}{})
	}
}

func adjustHeadroom(struct{}) {
	headroom.Lock()
	defer headroom.Unlock()
	headroom.isLimited = true
	debug.SetGCPercent(percentFor(liveBytes()))
	runtime.AddCleanup(new(*byte), adjustHeadroom, struct{}{})
}

// collect frees the garbage, and gives its pages back. It lifts the limit meanwhile:
// Go makes goroutines that allocate finish a collection's work before the headroom is
// used up, and if little is left alive, one client's request would do all of it.
func collect() {
	headroom.Lock()
	defer headroom.Unlock()
	percent := debug.SetGCPercent(-1)
	debug.FreeOSMemory()
	if headroom.isLimited {
		percent = percentFor(liveBytes())
	}
	debug.SetGCPercent(percent)
}

func liveBytes() uint64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return live[0].Value.Uint64()
}

func percentFor(liveBytes uint64) int {
	percent := min(100*headroomBytes/max(liveBytes, 1), mostPercent)
	return max(int(percent)/leastPercent, 1) * leastPercent
}
