package datastructs

import "slices"

const (
	// dequeWidth is the most items or children that a node keeps.
	dequeWidth = 64
	// dequeMergeWidth is the width up to which neighbours become one node. It is
	// below dequeWidth so that a merge is not undone by the next insertion.
	dequeMergeWidth = dequeWidth * 3 / 4
)

// dequeNode has items or children. All leaves are at one depth, and only the
// root may be empty.
type dequeNode struct {
	count     int
	textBytes int64
	items     []string
	children  []dequeNode
	owner     *owner // of those two slices
}

func newDequeNode(items []string, children []dequeNode, o *owner) dequeNode {
	n := dequeNode{count: len(items), items: items, children: children, owner: o}
	for _, item := range items {
		n.textBytes += int64(len(item))
	}
	for i := range children {
		n.count += children[i].count
		n.textBytes += children[i].textBytes
	}
	return n
}

func (n *dequeNode) width() int { return len(n.items) + len(n.children) }

// own makes the node's slices safe to change.
func (n *dequeNode) own(o *owner) {
	if n.owner != o {
		n.items, n.children, n.owner = slices.Clone(n.items), slices.Clone(n.children), o
	}
}

// locate returns the child that holds an index, and the index within it. The
// index past the end belongs to the last child. It searches from the nearer end.
func (n *dequeNode) locate(index int) (child, within int) {
	if index < n.count/2 {
		for ; index >= n.children[child].count; child++ {
			index -= n.children[child].count
		}
		return child, index
	}
	for child, index = len(n.children), index-n.count; ; {
		child--
		index += n.children[child].count
		if index >= 0 {
			return child, index
		}
	}
}

// run returns the items of the leaf that holds an index, and the index in them.
func (n *dequeNode) run(index int) (items []string, within int) {
	for n.children != nil {
		var i int
		i, index = n.locate(index)
		n = &n.children[i]
	}
	return n.items, index
}

// textBefore returns the length of the elements before an index together.
func (n *dequeNode) textBefore(index int) (bytes int64) {
	for n.children != nil {
		var child int
		child, index = n.locate(index)
		for i := range child {
			bytes += n.children[i].textBytes
		}
		n = &n.children[child]
	}
	for _, item := range n.items[:index] {
		bytes += int64(len(item))
	}
	return bytes
}

func (n *dequeNode) set(index int, item string, o *owner) (grown int64) {
	n.own(o)
	if n.children == nil {
		grown = int64(len(item) - len(n.items[index]))
		n.items[index] = item
	} else {
		i, within := n.locate(index)
		grown = n.children[i].set(within, item, o)
	}
	n.textBytes += grown
	return grown
}

// insert may leave the node one too wide, for its parent to split.
func (n *dequeNode) insert(index int, item string, o *owner) {
	n.own(o)
	if n.children == nil {
		n.items = slices.Insert(n.items, index, item)
	} else {
		i, within := n.locate(index)
		n.children[i].insert(within, item, o)
		if n.children[i].width() > dequeWidth {
			left, right := n.children[i].halves(o)
			n.children = slices.Replace(n.children, i, i+1, left, right)
		}
	}
	n.count++
	n.textBytes += int64(len(item))
}

func (n *dequeNode) halves(o *owner) (left, right dequeNode) {
	items, children := len(n.items)/2, len(n.children)/2
	return newDequeNode(slices.Clone(n.items[:items]), slices.Clone(n.children[:children]), o),
		newDequeNode(slices.Clone(n.items[items:]), slices.Clone(n.children[children:]), o)
}

// delete removes a range that is not empty. It enters only the two children at
// the range's ends: those between are dropped unseen.
func (n *dequeNode) delete(from, to int, o *owner) (freed int64) {
	if to-from == n.count {
		freed, *n = n.textBytes, dequeNode{}
		return freed
	}
	n.own(o)
	if n.children == nil {
		for _, item := range n.items[from:to] {
			freed += int64(len(item))
		}
		n.items = withoutSlack(slices.Delete(n.items, from, to))
	} else {
		first, within := n.locate(from)
		end := first
		for left := to - from; left > 0; end++ {
			taken := min(left, n.children[end].count-within)
			freed += n.children[end].delete(within, within+taken, o)
			left, within = left-taken, 0
		}
		n.compact(first, end, o)
	}
	n.count -= to - from
	n.textBytes -= freed
	return freed
}

// compact drops the children in a range that were emptied, and merges what is left
// of the others with their neighbours where those are narrow too.
func (n *dequeNode) compact(first, end int, o *owner) {
	kept := len(slices.DeleteFunc(n.children[first:end], func(child dequeNode) bool { return child.count == 0 }))
	n.children = slices.Delete(n.children, first+kept, end)
	for i := min(first+kept, len(n.children)-1); i >= max(first, 1); i-- {
		if left, right := &n.children[i-1], &n.children[i]; left.width()+right.width() <= dequeMergeWidth {
			*left = newDequeNode(slices.Concat(left.items, right.items), slices.Concat(left.children, right.children), o)
			n.children = slices.Delete(n.children, i, i+1)
		}
	}
	n.children = withoutSlack(n.children)
}

// withoutSlack moves a slice that uses little of its array to a smaller one.
func withoutSlack[T any](s []T) []T {
	const tolerated = 8
	if cap(s) > 4*len(s)+tolerated {
		return slices.Clone(s)
	}
	return s
}
