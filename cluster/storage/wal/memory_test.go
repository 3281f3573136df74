package wal

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
)

// memory is a folder on a disk with a cache, by POSIX's rules.
type memory struct {
	mu             sync.Mutex
	cached, synced map[string]*memoryFile
	// changed is called, with mu held, after every write and before every sync.
	changed func()
	// failsSyncs makes the syncs of files fail.
	failsSyncs bool
}

type memoryFile struct {
	*memory
	now, safe []byte
	// lost has the offsets of the sectors that a failed sync has marked clean.
	lost map[int]bool
}

func newMemory() *memory {
	return &memory{cached: map[string]*memoryFile{}, synced: map[string]*memoryFile{}, changed: func() {}}
}

// tiny gives segments of 2 to 128 sectors.
func (m *memory) tiny() shelf { return shelf{m, 2} }

func (m *memory) put(name string, content []byte) {
	m.cached[name] = &memoryFile{m, bytes.Clone(content), bytes.Clone(content), nil}
	m.synced[name] = m.cached[name]
}

// copy returns the folder as a process would find it after this one was killed.
func (m *memory) copy() *memory {
	left, copies := newMemory(), map[*memoryFile]*memoryFile{}
	for to, from := range map[*map[string]*memoryFile]map[string]*memoryFile{&left.cached: m.cached, &left.synced: m.synced} {
		for name, f := range from {
			if copies[f] == nil {
				copies[f] = &memoryFile{left, bytes.Clone(f.now), bytes.Clone(f.safe), maps.Clone(f.lost)}
			}
			(*to)[name] = copies[f]
		}
	}
	return left
}

// afterPowerCut returns the folder with each name, length and sector that was not
// synced either old or new, the latter with some chance.
func (m *memory) afterPowerCut(random *rand.Rand, chance float64) *memory {
	left, all := newMemory(), maps.Clone(m.synced)
	maps.Copy(all, m.cached)
	survives := func() bool { return random.Float64() < chance }
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f := m.synced[name]
		if survives() {
			f = m.cached[name]
		}
		if f == nil {
			continue
		}
		content := bytes.Clone(f.safe)
		if grown := len(f.now) - len(f.safe); survives() {
			content = append(content, make([]byte, grown)...)
		} else if grown > 0 && survives() {
			content = append(content, make([]byte, random.IntN(grown))...)
		}
		for at := 0; at < len(content); at += sectorBytes {
			if survives() {
				copy(content[at:], f.now[at:min(at+sectorBytes, len(f.now))])
			}
		}
		left.put(name, content)
	}
	return left
}

func (m *memory) path(name string) string { return name }

func (m *memory) list() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.cached)), nil
}

func (m *memory) open(name string) (file, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cached[name] == nil {
		m.cached[name] = &memoryFile{memory: m}
		m.changed()
	}
	return m.cached[name], int64(len(m.cached[name].now)), nil
}

func (m *memory) remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.cached, name)
	m.changed()
	return nil
}

func (m *memory) sync() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed()
	m.synced = maps.Clone(m.cached)
	return nil
}

func (f *memoryFile) ReadAt(p []byte, at int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return bytes.NewReader(f.now).ReadAt(p, at)
}

func (f *memoryFile) WriteAt(p []byte, at int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now = append(f.now, make([]byte, max(int(at)+len(p)-len(f.now), 0))...)
	copy(f.now[at:], p)
	maps.DeleteFunc(f.lost, func(sector int, _ bool) bool { return int(at) <= sector && sector < int(at)+len(p) })
	f.changed()
	return len(p), nil
}

func (f *memoryFile) syncData() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed()
	f.safe = append(f.safe, make([]byte, len(f.now)-len(f.safe))...)
	if f.failsSyncs {
		f.lost = map[int]bool{}
	}
	for at := 0; at < len(f.now); at += sectorBytes {
		end := min(at+sectorBytes, len(f.now))
		if f.failsSyncs {
			f.lost[at] = true
		} else if !f.lost[at] {
			copy(f.safe[at:], f.now[at:end])
		}
	}
	if f.failsSyncs {
		return syscall.EIO
	}
	return nil
}

func (f *memoryFile) Close() error { return nil }

// discard empties the file for good, whether or not its removal is synced.
func (f *memoryFile) discard() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.now, f.safe = nil, nil
	f.changed()
}
