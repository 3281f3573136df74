package datastructs

import (
	"math/bits"
	"slices"
)

// DictLoader fills an empty Dict. While the keys come in the order of All, as they do
// from a snapshot, it searches for none of them and allocates each leaf once.
type DictLoader[V any] struct {
	dict *Dict[V]
	// leaf has the entries that are not yet in the Dict. They share their first depth branches.
	leaf  []Entry[V]
	depth int
	// isFinished means that the Dict has every entry, and takes any others one by one.
	isFinished bool
}

// Loader returns a DictLoader for a Dict that is empty. The Dict must not be used until Finish.
func (d *Dict[V]) Loader() *DictLoader[V] { return &DictLoader[V]{dict: d} }

// Put is Dict.Put. Keys in any other order give the same Dict, only more slowly.
func (l *DictLoader[V]) Put(key, text string, value V) (stored, old Entry[V], replaced bool) {
	stored = newEntry(l.dict.hash(key), key, text, value)
	if last := len(l.leaf) - 1; last >= 0 && l.leaf[last].compare(stored.hash, key) >= 0 {
		l.Finish()
	}
	if l.isFinished {
		old, replaced = l.dict.root.put(stored, 0, l.dict.owner)
	} else {
		l.add(stored)
	}
	return stored, old, replaced
}

// Finish gives the Dict the last of its entries.
func (l *DictLoader[V]) Finish() {
	if len(l.leaf) > 0 {
		l.attach(l.leaf)
	}
	l.leaf, l.isFinished = nil, true
}

func (l *DictLoader[V]) add(e Entry[V]) {
	if len(l.leaf) > 0 {
		if shared := sharedBranches(l.leaf[0].hash, e.hash); shared < l.depth {
			l.attach(l.leaf)
			l.leaf, l.depth = l.leaf[:0], shared+1
		}
	}
	l.leaf = append(l.leaf, e)
	for len(l.leaf) > dictLeafMax && l.depth < dictMaxDepth {
		l.split()
	}
}

// split goes one level down. Of the leaves there, only the last can still grow.
func (l *DictLoader[V]) split() {
	l.depth++
	first := 0
	for i, e := range l.leaf {
		if sharedBranches(l.leaf[first].hash, e.hash) < l.depth {
			l.attach(l.leaf[first:i])
			first = i
		}
	}
	l.leaf = slices.Delete(l.leaf, 0, first)
}

// attach puts a copy of a complete leaf in its place.
func (l *DictLoader[V]) attach(entries []Entry[V]) {
	node, owner := &l.dict.root, l.dict.owner
	for depth := range l.depth {
		if node.children == nil {
			node.children, node.owner = new([dictFanout]dictNode[V]), owner
		}
		node.count += len(entries)
		node = &node.children[branch(entries[0].hash, depth)]
	}
	*node = dictNode[V]{entries: slices.Clone(entries), count: len(entries), owner: owner}
}

// sharedBranches returns for how many levels two hashes take the same path.
func sharedBranches(a, b uint32) int { return bits.LeadingZeros32(a^b) / dictBranchBits }
