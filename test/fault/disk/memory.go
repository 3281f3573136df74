package disk

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"time"
)

// Options describe a Memory. The zero value is a disk that takes no time.
type Options struct {
	// Seed decides what each power loss keeps.
	Seed uint64
	// SyncTime is how long a healthy sync takes. With none, only a Trap can crash between a write and its sync.
	SyncTime time.Duration
	// FirstSegmentBytes is the size of the log's first segment, and later ones are up to 64 times
	// as large. The default of 4 KiB makes a log cheap to open, and its segments change often.
	FirstSegmentBytes int64
}

const (
	defaultSegmentBytes  = 4 << 10
	defaultCapacityBytes = 1 << 40
)

// Memory is a disk in memory. It is safe for concurrent use.
type Memory struct {
	Conditions
	options Options

	// mu guards the fields below, and every inode of the Memory and of its forks.
	mu       sync.Mutex
	root     *inode
	random   *rand.Rand
	capacity int64
	watcher  func(Op)
}

// NewMemory returns an empty disk.
func NewMemory(options Options) *Memory {
	options.FirstSegmentBytes = cmp.Or(options.FirstSegmentBytes, defaultSegmentBytes)
	return &Memory{options: options, root: newFolder(), random: rand.New(rand.NewPCG(options.Seed, 0)), capacity: defaultCapacityBytes}
}

// Mount returns the disk as one run of a node sees it.
func (m *Memory) Mount() *Mount {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Mount{memory: m, root: m.root}
}

// Kill ends the run as the death of its process does. The next run sees all that was written,
// and what was not synced is still at risk.
func (m *Memory) Kill() { m.endRun(func() *inode { return m.root.clone() }) }

// LosePower ends the run as a power cut does. Half of the time, all that was not synced is lost.
// Otherwise each sector, each file's size and each change of a name is kept or lost by chance.
func (m *Memory) LosePower() {
	m.endRun(func() *inode { return m.root.afterPowerLoss(drawLuck(m.random)) })
}

// LosePowerKeeping is LosePower with a given chance, from 0 to 1, for each change that was not synced.
func (m *Memory) LosePowerKeeping(share float64) {
	m.endRun(func() *inode { return m.root.afterPowerLoss(luck{m.random, share}) })
}

// Wipe ends the run, and erases the disk.
func (m *Memory) Wipe() { m.endRun(newFolder) }

// Restore ends the run, and replaces all files with those that a reader of another disk sees.
// They are durable. The other disk is not changed, and can be restored again.
func (m *Memory) Restore(from *Memory) {
	from.mu.Lock()
	files := from.root.syncedCopy()
	from.mu.Unlock()
	m.endRun(func() *inode { return files })
}

// endRun leaves the present inodes to the Mounts that have them, and disarms any Trap.
func (m *Memory) endRun(next func() *inode) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.root, m.watcher = next(), nil
}

// Clone returns a healthy disk with the files that Kill would leave now. The run goes on.
func (m *Memory) Clone() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	options := m.options
	options.Seed = m.random.Uint64()
	clone := NewMemory(options)
	clone.root = m.root.clone()
	return clone
}

// SetCapacity limits the sum of the files' sizes. A write that would pass it gives ENOSPC. Zero lifts the limit.
func (m *Memory) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = cmp.Or(bytes, defaultCapacityBytes)
}

// UsedBytes returns the sum of the sizes of the files that have a name.
func (m *Memory) UsedBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.root.usedBytes()
}
