package datastructs

import (
	"iter"
	"slices"
)

// treeOf returns a Tree of some items, which are distinct and come in order.
func treeOf[T any](compare func(a, b T) int, count int, at func(rank int) T) *Tree[T] {
	t := NewTree(compare)
	var level []treeNode[T]
	for from, to := range evenRuns(count) {
		items := make([]T, to-from)
		for i := range items {
			items[i] = at(from + i)
		}
		level = append(level, leafOf(items, t.owner))
	}
	for len(level) > 1 {
		var parents []treeNode[T]
		for from, to := range evenRuns(len(level)) {
			parents = append(parents, branchOf(slices.Clone(level[from:to]), t.owner))
		}
		level = parents
	}
	if count > 0 {
		t.root = level[0]
	}
	return t
}

// evenRuns divides the numbers below count evenly among new nodes. It leaves each node some
// room, so that the next insertions do not all split one.
func evenRuns(count int) iter.Seq2[int, int] {
	const width = treeMaxWidth * 7 / 8
	return func(yield func(from, to int) bool) {
		nodes := (count + width - 1) / width
		for i := 0; i < nodes && yield(i*count/nodes, (i+1)*count/nodes); i++ {
		}
	}
}

// DeleteRanks removes the items whose ranks are at least from and less than to. It
// takes logarithmic time, however many they are.
func (t *Tree[T]) DeleteRanks(from, to int) {
	for from < to {
		if to-from == t.Len() {
			t.root = treeNode[T]{}
			return
		}
		to -= t.root.cut(from, to, t.owner)
		if len(t.root.children) == 1 {
			t.root = t.root.children[0]
		}
	}
}

// cut removes one run of children or items that lies within a range of ranks, from as
// high up as it can, and returns how many items that was. The range must leave some of
// the node. Like delete, cut may leave the node too narrow.
func (n *treeNode[T]) cut(from, to int, o *owner) (removed int) {
	n.own(o)
	if n.children == nil {
		*n = leafOf(deleteRunCompact(n.items, from, to), o)
		return to - from
	}
	i, within := n.childAt(from)
	first, left := i, to-from
	if within > 0 {
		first, left = i+1, left-(n.children[i].count-within)
	}
	end := first
	for ; end < len(n.children) && removed+n.children[end].count <= left; end++ {
		removed += n.children[end].count
	}
	if end > first {
		n.children = deleteRunCompact(n.children, first, end)
	} else {
		removed = n.children[i].cut(within, min(within+to-from, n.children[i].count), o)
		n.joinIfNarrow(i)
	}
	n.first = n.children[0].first
	n.count -= removed
	return removed
}
