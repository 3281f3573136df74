package datastructs

import (
	"iter"
	"sort"
)

// Tree is an ordered set of items with ranks: a B-tree whose nodes count the
// items below them. Each call takes logarithmic time, as does the start of an
// iteration. Clone copies no item, so what an item points to must not change.
type Tree[T any] struct {
	root    treeNode[T]
	compare func(a, b T) int
	owner   *owner
}

// NewTree returns an empty Tree. Items that compare as equal are the same item,
// so a lookup needs only the fields that compare reads.
func NewTree[T any](compare func(a, b T) int) *Tree[T] {
	return &Tree[T]{compare: compare, owner: new(owner)}
}

// Clone returns an independent copy, in constant time.
func (t *Tree[T]) Clone() *Tree[T] {
	t.owner = new(owner)
	return &Tree[T]{root: t.root, compare: t.compare, owner: new(owner)}
}

// Len returns the number of items.
func (t *Tree[T]) Len() int { return t.root.count }

// First returns the least item.
func (t *Tree[T]) First() (T, bool) { return t.root.first, t.Len() > 0 }

// Last returns the greatest item.
func (t *Tree[T]) Last() (last T, found bool) {
	if t.Len() == 0 {
		return last, false
	}
	return t.At(t.Len() - 1), true
}

// Get returns the item that equals key.
func (t *Tree[T]) Get(key T) (item T, found bool) {
	node := &t.root
	for node.children != nil {
		node = &node.children[node.childFor(key, t.compare)]
	}
	if i, found := node.search(key, t.compare); found {
		return node.items[i], true
	}
	return item, false
}

// Put stores an item, and returns the equal one that it replaced, if any.
func (t *Tree[T]) Put(item T) (old T, replaced bool) {
	old, replaced = t.root.put(item, t)
	if t.root.width() > treeMaxWidth {
		left, right := t.root.halves()
		t.root = branchOf([]treeNode[T]{left, right}, t.owner)
	}
	return old, replaced
}

// Delete removes the item that equals key, and returns it.
func (t *Tree[T]) Delete(key T) (old T, found bool) {
	old, found = t.root.delete(key, t)
	if len(t.root.children) == 1 {
		t.root = t.root.children[0]
	}
	return old, found
}

// At returns the item at a rank from 0 to Len()-1.
func (t *Tree[T]) At(rank int) T {
	node := &t.root
	for node.children != nil {
		var i int
		i, rank = node.childAt(rank)
		node = &node.children[i]
	}
	return node.items[rank]
}

// Search returns the rank of the first item for which reached is true, or Len()
// if there is none. As for sort.Search, it must be true of all later items too.
func (t *Tree[T]) Search(reached func(T) bool) (rank int) {
	node := &t.root
	for node.children != nil {
		children := node.children
		i := sort.Search(len(children)-1, func(i int) bool { return reached(children[i+1].first) })
		for j := range i {
			rank += children[j].count
		}
		node = &children[i]
	}
	return rank + sort.Search(len(node.items), func(i int) bool { return reached(node.items[i]) })
}

// Rank returns the number of items that are less than key.
func (t *Tree[T]) Rank(key T) int {
	return t.Search(func(item T) bool { return t.compare(item, key) >= 0 })
}

// All yields every item in order. The Tree must not change meanwhile.
func (t *Tree[T]) All() iter.Seq[T] { return t.Ascend(0) }

// Ascend yields the items whose rank is at least from, in order. The Tree must
// not change meanwhile.
func (t *Tree[T]) Ascend(from int) iter.Seq[T] {
	return func(yield func(T) bool) {
		if start := max(from, 0); start < t.Len() {
			t.root.ascend(start, yield)
		}
	}
}

// Descend yields the items whose rank is at most from, in reverse order. The
// Tree must not change meanwhile.
func (t *Tree[T]) Descend(from int) iter.Seq[T] {
	return func(yield func(T) bool) {
		if start := min(from, t.Len()-1); start >= 0 {
			t.root.descend(start, yield)
		}
	}
}
