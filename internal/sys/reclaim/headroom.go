package reclaim

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/internal/sys/process"
)

const (
	// Go lets the heap double between collections, which is dear when the heap is
	// the database. It may grow by a quarter, or by more while that is little.
	// With a million keys being overwritten, leastPercent saves 30% of the memory and costs
	// a tenth of the speed. With few keys, headroomBytes gains 35% on pipelines of SET.
	leastPercent  = 25
	mostPercent   = 400
	headroomBytes = 32 << 20

	// A node that starts only builds, so its collections free little. While it loads its snapshot,
	// the heap may double between them.
	loadPercent = 100
	// For the replay of its log, the heap may then reach replayFactor times the data that was loaded. That ends after
	// replayCollections, of which the first may have begun in the load, or once the node is quiet.
	// Together these halve the time of a restart with two million keys, for two fifths more memory until then.
	replayFactor      = 3
	replayCollections = 2
)

// headroom is how far the heap may grow before Go collects it.
type headroom struct {
	isManaged atomic.Bool

	mu        sync.Mutex
	isLimited bool
	// size is that of the data, and shrunk how far it has fallen since the last collection.
	size, collectedSize, shrunk int64
	// isLoaded is set when the data's size is first reported. For the next replayLeft
	// collections, the heap may then grow to replayBytes.
	isLoaded    bool
	replayLeft  int
	replayBytes int64
}

// A process has one heap, however many nodes it runs.
var heap headroom

// ManageHeap lets Reclaimers run the collector. In a process that never calls it, such as
// a simulation of many nodes, they only keep their counts.
//
// It also sets how far the heap may grow past what is live, now and after each
// collection for the life of the process. GOGC, if set, decides that instead.
func ManageHeap() {
	heap.isManaged.Store(true)
	if os.Getenv("GOGC") == "" {
		heap.collected()
	}
}

// LimitMemory has Go collect as often as it takes to stay within a limit. It leaves a
// tenth for what Go does not count, such as the program's code and the kernel's
// buffers. GOMEMLIMIT, if set, decides instead.
func LimitMemory(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes - bytes/10)
	}
}

func (h *headroom) collected() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isLimited = true
	h.noteCollection()
	h.set(process.LiveBytes())
	runtime.AddCleanup(new(*byte), (*headroom).collected, h)
}

func (h *headroom) noteCollection() {
	h.collectedSize, h.shrunk = h.size, 0
	h.replayLeft = max(h.replayLeft-1, 0)
}

// resized adds to the headroom what the data has lost. Otherwise all nodes would
// collect in the middle of a mass expiry, and mostly mark what is about to go. That
// more than doubles the p99.
func (h *headroom) resized(bytes int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.size = bytes
	if !h.isLoaded {
		h.isLoaded, h.replayLeft, h.replayBytes = true, replayCollections, replayFactor*bytes
		h.set(process.LiveBytes())
	}
	if h.collectedSize-bytes > h.shrunk+shrinkBytes {
		h.shrunk = h.collectedSize - bytes
		h.set(process.LiveBytes())
	}
}

// collect frees the garbage, and gives its pages back. It sets the headroom for what
// will be left beforehand. Go has goroutines that allocate finish a collection's work
// before that is used up, and if it is tiny, one client's request does all of it.
// This lowers a large DEL's p99 by 30%.
func (h *headroom) collect() {
	if !h.isManaged.Load() {
		return
	}
	h.mu.Lock()
	h.replayLeft = 0
	h.set(h.size)
	h.mu.Unlock()
	debug.FreeOSMemory()
}

// set must be called with h.mu held.
func (h *headroom) set(liveBytes int64) {
	if h.isLimited {
		debug.SetGCPercent(h.percent(liveBytes))
	}
}

func (h *headroom) percent(liveBytes int64) int {
	percent := percentFor(liveBytes, h.shrunk)
	switch {
	case !h.isLoaded:
		return max(percent, loadPercent)
	case h.replayLeft > 0:
		return max(percent, int(min(100*(h.replayBytes-liveBytes)/max(liveBytes, 1), mostPercent)))
	default:
		return percent
	}
}

func percentFor(liveBytes, shrunkBytes int64) int {
	liveBytes = max(liveBytes, 1)
	return int(min(max(100*headroomBytes/liveBytes, leastPercent)+100*shrunkBytes/liveBytes, mostPercent))
}
