package storage

import (
	"sync"

	"github.com/hashicorp/raft"
)

const (
	// cacheBytes is enough for the entries that are being replicated and applied.
	// raft.LogCache is bounded by count alone, and could pin gigabytes.
	cacheBytes = 4 << 20
	// cachedEntryBytes is what an entry costs beyond its data.
	cachedEntryBytes = 128
)

// logCache holds the newest entries, without gaps.
type logCache struct {
	mu      sync.Mutex
	entries []raft.Log
	bytes   int
}

func (c *logCache) get(index uint64, entry *raft.Log) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries) == 0 || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return false
	}
	*entry = c.entries[index-c.entries[0].Index]
	return true
}

// add keeps the newest entry whatever its size, as it is about to be read.
func (c *logCache) add(entries []*raft.Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range entries {
		if n := len(c.entries); n > 0 && c.entries[n-1].Index+1 != entry.Index {
			c.entries, c.bytes = nil, 0
		}
		c.entries = append(c.entries, *entry)
		c.bytes += cachedEntryBytes + len(entry.Data)
	}
	for c.bytes > cacheBytes && len(c.entries) > 1 {
		c.dropOldest()
	}
}

// forgetThrough forgets the entries up to an index.
func (c *logCache) forgetThrough(to uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.entries) > 0 && c.entries[0].Index <= to {
		c.dropOldest()
	}
}

func (c *logCache) dropOldest() {
	c.bytes -= cachedEntryBytes + len(c.entries[0].Data)
	c.entries[0] = raft.Log{}
	c.entries = c.entries[1:]
}
