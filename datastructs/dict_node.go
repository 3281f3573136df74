package datastructs

import "slices"

const (
	dictBranchBits = 4
	dictFanout     = 1 << dictBranchBits
	dictMaxDepth   = 32 / dictBranchBits

	// A leaf splits when it passes dictLeafMax entries, and a subtree becomes
	// one leaf again at dictLeafMin. The gap keeps one key that is added and removed repeatedly from
	// causing a split and a merge each time.
	dictLeafMax = 96
	dictLeafMin = 32

	// dictSearchSteps is how far a search walks from its first guess before it
	// concludes that the hashes are not evenly spread, and bisects.
	dictSearchSteps = 12
)

// dictNode is a leaf with entries, or a branch with children. Nodes lie inside
// their parent's array, so a lookup takes one cache miss for each level.
type dictNode[V any] struct {
	entries  []Entry[V]
	children *[dictFanout]dictNode[V]
	count    int
	owner    *owner // of entries or children
}

func branch(hash uint32, depth int) int {
	return int(hash << (depth * dictBranchBits) >> (32 - dictBranchBits))
}

// guess returns about where a hash belongs in a leaf. Hashes are uniform, so the bits that the
// path to the leaf has not used tell that.
func (n *dictNode[V]) guess(hash uint32, depth int) int {
	return int(uint64(hash<<(depth*dictBranchBits)) * uint64(len(n.entries)) >> 32)
}

// first returns the place of the first entry whose hash is at least the given one.
func (n *dictNode[V]) first(hash uint32, depth int) int {
	entries, i := n.entries, n.guess(hash, depth)
	for range dictSearchSteps {
		switch {
		case i > 0 && entries[i-1].hash >= hash:
			i--
		case i < len(entries) && entries[i].hash < hash:
			i++
		default:
			return i
		}
	}
	i, _ = n.bisect(hash, "")
	return i
}

// search finds the place of a key in a leaf.
func (n *dictNode[V]) search(hash uint32, key string, depth int) (int, bool) {
	switch i := n.first(hash, depth); {
	case i == len(n.entries) || n.entries[i].hash != hash:
		return i, false
	case n.entries[i].Key() == key:
		return i, true
	default:
		return n.bisect(hash, key)
	}
}

func (n *dictNode[V]) bisect(hash uint32, key string) (int, bool) {
	return slices.BinarySearchFunc(n.entries, key, func(e Entry[V], key string) int { return e.compare(hash, key) })
}

// own makes the node's entries or children safe for o to change.
func (n *dictNode[V]) own(o *owner) {
	if n.owner == o {
		return
	}
	n.owner = o
	if n.children != nil {
		children := *n.children
		n.children = &children
	} else {
		n.entries = slices.Clone(n.entries)
	}
}

func (n *dictNode[V]) put(e Entry[V], depth int, o *owner) (old Entry[V], replaced bool) {
	n.own(o)
	if n.children != nil {
		old, replaced = n.children[branch(e.hash, depth)].put(e, depth+1, o)
		if !replaced {
			n.count++
		}
		return old, replaced
	}
	i, found := n.search(e.hash, e.Key(), depth)
	if found {
		old, n.entries[i] = n.entries[i], e
		return old, true
	}
	if len(n.entries) == cap(n.entries) {
		// Doubling, as append does, would leave a quarter of all slots empty.
		n.entries = append(slices.Grow([]Entry[V](nil), n.count+n.count/8+2), n.entries...)
	}
	n.entries = slices.Insert(n.entries, i, e)
	n.count++
	if n.count > dictLeafMax && depth < dictMaxDepth {
		n.split(depth)
	}
	return old, false
}

func (n *dictNode[V]) split(depth int) {
	n.children = new([dictFanout]dictNode[V])
	rest := n.entries
	for i := range n.children {
		size := 0
		for size < len(rest) && branch(rest[size].hash, depth) == i {
			size++
		}
		n.children[i] = dictNode[V]{entries: append([]Entry[V](nil), rest[:size]...), count: size, owner: n.owner}
		rest = rest[size:]
	}
	n.entries = nil
}

func (n *dictNode[V]) delete(hash uint32, key string, depth int, o *owner) (old Entry[V], found bool) {
	if n.children != nil {
		n.own(o)
		if old, found = n.children[branch(hash, depth)].delete(hash, key, depth+1, o); found {
			n.count--
			if n.count <= dictLeafMin {
				n.merge()
			}
		}
		return old, found
	}
	i, found := n.search(hash, key, depth)
	if !found {
		return old, false
	}
	n.own(o)
	old = n.entries[i]
	n.entries = slices.Delete(n.entries, i, i+1)
	n.count--
	if n.count < cap(n.entries)/3 {
		n.entries = append([]Entry[V](nil), n.entries...)
	}
	return old, true
}

func (n *dictNode[V]) merge() {
	entries := make([]Entry[V], 0, n.count)
	n.walk(0, 0, func(e Entry[V]) bool {
		entries = append(entries, e)
		return true
	})
	n.entries, n.children = entries, nil
}

// walk yields the entries whose hash is at least from, until yield says stop.
func (n *dictNode[V]) walk(from uint32, depth int, yield func(Entry[V]) bool) bool {
	if n.children == nil {
		for _, e := range n.entries {
			if e.hash >= from && !yield(e) {
				return false
			}
		}
		return true
	}
	for i := branch(from, depth); i < dictFanout; i++ {
		if !n.children[i].walk(from, depth+1, yield) {
			return false
		}
		from = 0
	}
	return true
}
