package datastructs

import (
	"slices"
	"sort"
)

// A node splits when it passes treeMaxWidth items or children, and joins a
// neighbour when it falls below treeMinWidth. Its array is never much longer
// than its contents, so a half-full node wastes nothing.
const (
	treeMaxWidth = 64
	treeMinWidth = treeMaxWidth / 4
)

// treeNode is a leaf with items, or a branch with children. Nodes lie inside
// their parent's array, and only the root can be empty.
type treeNode[T any] struct {
	first    T // the least item below; never a deleted one, which it would keep alive
	count    int
	items    []T
	children []treeNode[T]
	owner    *owner // of items or children
}

func leafOf[T any](items []T, o *owner) treeNode[T] {
	return treeNode[T]{first: items[0], count: len(items), items: items, owner: o}
}

func branchOf[T any](children []treeNode[T], o *owner) treeNode[T] {
	n := treeNode[T]{first: children[0].first, children: children, owner: o}
	for i := range children {
		n.count += children[i].count
	}
	return n
}

func (n *treeNode[T]) width() int { return len(n.items) + len(n.children) }

func (n *treeNode[T]) search(key T, compare func(a, b T) int) (int, bool) {
	return slices.BinarySearchFunc(n.items, key, compare)
}

// childFor returns the child in which key is, or would be.
func (n *treeNode[T]) childFor(key T, compare func(a, b T) int) int {
	return sort.Search(len(n.children)-1, func(i int) bool { return compare(n.children[i+1].first, key) > 0 })
}

// childAt returns the child that holds a rank, and the rank within that child.
func (n *treeNode[T]) childAt(rank int) (i, within int) {
	for ; rank >= n.children[i].count; i++ {
		rank -= n.children[i].count
	}
	return i, rank
}

// own makes the node's items or children safe for o to change.
func (n *treeNode[T]) own(o *owner) {
	if n.owner != o {
		n.items, n.children, n.owner = slices.Clone(n.items), slices.Clone(n.children), o
	}
}

// put may leave the node too wide, for its parent to split.
func (n *treeNode[T]) put(item T, t *Tree[T]) (old T, replaced bool) {
	n.own(t.owner)
	if n.children == nil {
		var i int
		if i, replaced = n.search(item, t.compare); replaced {
			old, n.items[i] = n.items[i], item
		} else {
			n.items = insertCompact(n.items, i, item)
		}
		n.first = n.items[0]
	} else {
		i := n.childFor(item, t.compare)
		old, replaced = n.children[i].put(item, t)
		n.splitIfWide(i)
		n.first = n.children[0].first
	}
	if !replaced {
		n.count++
	}
	return old, replaced
}

// delete may leave the node too narrow, for its parent to join to another.
func (n *treeNode[T]) delete(key T, t *Tree[T]) (old T, found bool) {
	if n.children != nil {
		n.own(t.owner)
		i := n.childFor(key, t.compare)
		if old, found = n.children[i].delete(key, t); found {
			n.joinIfNarrow(i)
			n.first = n.children[0].first
			n.count--
		}
		return old, found
	}
	i, found := n.search(key, t.compare)
	if !found {
		return old, false
	}
	n.own(t.owner)
	old = n.items[i]
	if n.count == 1 {
		*n = treeNode[T]{}
	} else {
		*n = leafOf(deleteCompact(n.items, i), t.owner)
	}
	return old, true
}

func (n *treeNode[T]) halves() (left, right treeNode[T]) {
	middle := n.width() / 2
	if n.children == nil {
		return leafOf(slices.Clone(n.items[:middle]), n.owner), leafOf(slices.Clone(n.items[middle:]), n.owner)
	}
	return branchOf(slices.Clone(n.children[:middle]), n.owner), branchOf(slices.Clone(n.children[middle:]), n.owner)
}

func (n *treeNode[T]) splitIfWide(i int) {
	if n.children[i].width() > treeMaxWidth {
		left, right := n.children[i].halves()
		n.children[i] = left
		n.children = insertCompact(n.children, i+1, right)
	}
}

func (n *treeNode[T]) joinIfNarrow(i int) {
	if n.children[i].width() >= treeMinWidth {
		return
	}
	i = min(i, len(n.children)-2)
	left, right := &n.children[i], &n.children[i+1]
	if left.children == nil {
		*left = leafOf(slices.Concat(left.items, right.items), n.owner)
	} else {
		*left = branchOf(slices.Concat(left.children, right.children), n.owner)
	}
	n.children = deleteCompact(n.children, i+1)
	n.splitIfWide(i)
}

// ascend yields the items from a rank on, until yield says stop.
func (n *treeNode[T]) ascend(from int, yield func(T) bool) bool {
	if n.children == nil {
		for _, item := range n.items[from:] {
			if !yield(item) {
				return false
			}
		}
		return true
	}
	for i, from := n.childAt(from); i < len(n.children); i, from = i+1, 0 {
		if !n.children[i].ascend(from, yield) {
			return false
		}
	}
	return true
}

// descend yields the items from a rank back, until yield says stop.
func (n *treeNode[T]) descend(from int, yield func(T) bool) bool {
	if n.children == nil {
		for _, item := range slices.Backward(n.items[:from+1]) {
			if !yield(item) {
				return false
			}
		}
		return true
	}
	i, from := n.childAt(from)
	for n.children[i].descend(from, yield) {
		i--
		if i < 0 {
			return true
		}
		from = n.children[i].count - 1
	}
	return false
}

// insertCompact is slices.Insert, but grows by an eighth rather than doubling.
func insertCompact[E any](s []E, i int, e E) []E {
	if len(s) == cap(s) {
		s = append(slices.Grow([]E(nil), len(s)+len(s)/8+1), s...)
	}
	return slices.Insert(s, i, e)
}

// deleteCompact is slices.Delete, but gives up an array that is half empty.
func deleteCompact[E any](s []E, i int) []E { return deleteRunCompact(s, i, i+1) }

func deleteRunCompact[E any](s []E, from, to int) []E {
	if s = slices.Delete(s, from, to); len(s) < cap(s)/2 {
		return slices.Clone(s)
	}
	return s
}
