package disk

import (
	"bytes"
	"maps"
	"slices"
)

// inode is a file or a folder of a Memory, as the cache has it and as the disk has it.
type inode struct {
	// A folder has names. pending has the changes that lead from syncedNames to them, in order.
	names, syncedNames map[string]*inode
	pending            []nameChange

	// A file has content. dirty numbers the sectors that the next sync will write.
	cached, synced content
	dirty          []int
	// isAtomic keeps a power loss from tearing the file.
	isAtomic bool

	isLocked, isUnlinked bool
}

// nameChange takes one name away and gives another, all or nothing. Either may be empty.
type nameChange struct {
	from, to string
	target   *inode
}

func (c nameChange) applyTo(names map[string]*inode) {
	delete(names, c.from)
	if c.to != "" {
		names[c.to] = c.target
	}
}

func newFolder() *inode { return &inode{names: map[string]*inode{}, syncedNames: map[string]*inode{}} }

func (n *inode) isFolder() bool { return n.names != nil }

func (n *inode) changeName(change nameChange) {
	change.applyTo(n.names)
	n.pending = append(n.pending, change)
}

func (n *inode) write(p []byte, at int64) {
	for len(p) > 0 {
		number, within := int(at/sectorBytes), int(at%sectorBytes)
		taken := min(len(p), sectorBytes-within)
		n.cached.patch(number, within, p[:taken])
		n.markDirty(number)
		p, at = p[taken:], at+int64(taken)
		n.cached.size = max(n.cached.size, at)
	}
}

func (n *inode) markDirty(number int) {
	if n.cached.sector(number) != n.synced.sector(number) {
		n.dirty = append(n.dirty, number)
	}
}

func (n *inode) truncate(size int64) {
	n.cached.resize(size)
	for number := int(size / sectorBytes); number < len(n.synced.sectors); number++ {
		n.markDirty(number)
	}
}

func (n *inode) sync() {
	if n.isFolder() {
		n.syncedNames, n.pending = maps.Clone(n.names), nil
		return
	}
	for _, number := range n.dirty {
		n.synced.put(number, n.cached.sector(number))
	}
	n.synced.resize(n.cached.size)
	n.dirty = n.dirty[:0]
}

// failSync marks the sectors clean without writing them, as Linux does.
func (n *inode) failSync() { n.dirty = n.dirty[:0] }

func (n *inode) unlink() {
	n.isUnlinked = true
	for _, child := range n.names {
		child.unlink()
	}
}

func (n *inode) usedBytes() int64 {
	used := n.cached.size
	for _, child := range n.names {
		used += child.usedBytes()
	}
	return used
}

// clone copies a tree with all that is not synced, but without its locks.
func (n *inode) clone() *inode { return clones{nil: nil}.of(n) }

// clones has the copy of each inode so far, since an inode may have a name in the cache and on the disk.
type clones map[*inode]*inode

func (c clones) of(n *inode) *inode {
	if clone, done := c[n]; done {
		return clone
	}
	clone := &inode{
		names: c.ofAll(n.names), syncedNames: c.ofAll(n.syncedNames),
		cached: n.cached.clone(), synced: n.synced.clone(), dirty: slices.Clone(n.dirty), isAtomic: n.isAtomic,
	}
	for _, change := range n.pending {
		clone.pending = append(clone.pending, nameChange{change.from, change.to, c.of(change.target)})
	}
	c[n] = clone
	return clone
}

func (c clones) ofAll(names map[string]*inode) map[string]*inode {
	names = maps.Clone(names)
	for name, child := range names {
		names[name] = c.of(child)
	}
	return names
}

// syncedCopy copies a tree as a reader sees it.
func (n *inode) syncedCopy() *inode {
	if n.isFolder() {
		return syncedFolder(n.names, (*inode).syncedCopy)
	}
	return n.syncedFile(n.cached)
}

// afterPowerLoss copies a tree as the disk might have it.
func (n *inode) afterPowerLoss(l luck) *inode {
	switch {
	case n.isFolder():
		names := maps.Clone(n.syncedNames)
		for _, change := range n.pending {
			if l.survives() {
				change.applyTo(names)
			}
		}
		return syncedFolder(names, func(child *inode) *inode { return child.afterPowerLoss(l) })
	case n.isAtomic && l.survives():
		return n.syncedFile(n.cached)
	case n.isAtomic:
		return n.syncedFile(n.synced)
	}
	left := n.synced.clone()
	for number := range max(len(n.cached.sectors), len(n.synced.sectors)) {
		if cached := n.cached.sector(number); cached != n.synced.sector(number) && l.survives() {
			left.put(number, cached)
		}
	}
	left.resize(l.size(n.synced.size, n.cached.size))
	return n.syncedFile(left)
}

func syncedFolder(names map[string]*inode, copyOf func(*inode) *inode) *inode {
	folder := newFolder()
	for _, name := range slices.Sorted(maps.Keys(names)) { // so that a seed always does the same
		folder.names[name] = copyOf(names[name])
	}
	folder.sync()
	return folder
}

func (n *inode) syncedFile(c content) *inode {
	return &inode{cached: c.clone(), synced: c.clone(), isAtomic: n.isAtomic}
}

// sector is never changed once it is in a content, so copies share it.
type sector [sectorBytes]byte

var blankSector sector

// content is the bytes of a file. A sector of zeros is nil, or lies past the end of the slice.
type content struct {
	size    int64
	sectors []*sector
}

func (c *content) clone() content { return content{c.size, slices.Clone(c.sectors)} }

func (c *content) sector(number int) *sector {
	if number < len(c.sectors) {
		return c.sectors[number]
	}
	return nil
}

func (c *content) put(number int, s *sector) {
	if missing := number + 1 - len(c.sectors); missing > 0 {
		if s == nil {
			return
		}
		c.sectors = append(c.sectors, make([]*sector, missing)...)
	}
	c.sectors[number] = s
}

// patch changes bytes within one sector.
func (c *content) patch(number, within int, p []byte) {
	old := c.sector(number)
	if old == nil || len(p) == sectorBytes {
		if bytes.Equal(p, blankSector[:len(p)]) {
			c.put(number, nil)
			return
		}
		old = &blankSector
	}
	changed := *old
	copy(changed[within:], p)
	c.put(number, &changed)
}

// resize keeps the bytes past the end zero.
func (c *content) resize(size int64) {
	last, within := int(size/sectorBytes), int(size%sectorBytes)
	c.size, c.sectors = size, c.sectors[:min(len(c.sectors), last+1)]
	if s := c.sector(last); s != nil && !bytes.Equal(s[within:], blankSector[within:]) {
		c.patch(last, within, blankSector[within:])
	}
}

// read returns how many bytes there were.
func (c *content) read(p []byte, at int64) int {
	p = p[:max(min(int64(len(p)), c.size-at), 0)]
	clear(p)
	for number := int(at / sectorBytes); number < len(c.sectors); number++ {
		begin := int64(number)*sectorBytes - at // within p
		if begin >= int64(len(p)) {
			break
		}
		if s := c.sectors[number]; s != nil {
			copy(p[max(begin, 0):], s[max(-begin, 0):])
		}
	}
	return len(p)
}
