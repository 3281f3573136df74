package datastructs

import "slices"

// deleteAt removes the entry at a rank from 0 to Len()-1, and returns it.
func (d *Dict[V]) deleteAt(rank int) Entry[V] { return d.root.deleteAt(rank, d.owner) }

func (n *dictNode[V]) deleteAt(rank int, o *owner) (old Entry[V]) {
	n.own(o)
	if n.children == nil {
		old = n.entries[rank]
		n.entries = slices.Delete(n.entries, rank, rank+1)
	} else {
		i := 0
		for ; rank >= n.children[i].count; i++ {
			rank -= n.children[i].count
		}
		old = n.children[i].deleteAt(rank, o)
	}
	n.shrink(1)
	return old
}

// deleteWhere removes the entries that a function picks, which sees each entry once. It
// goes through memory in order, so an entry costs a small part of what Delete does.
func (d *Dict[V]) deleteWhere(picks func(Entry[V]) bool) { d.root.deleteWhere(picks, d.owner) }

func (n *dictNode[V]) deleteWhere(picks func(Entry[V]) bool, o *owner) (removed int) {
	n.own(o)
	if n.children == nil {
		n.entries = slices.DeleteFunc(n.entries, picks)
		removed = n.count - len(n.entries)
	} else {
		for i := range n.children {
			removed += n.children[i].deleteWhere(picks, o)
		}
	}
	n.shrink(removed)
	return removed
}

// shrink notes that a node has lost some entries, and gives up the room that it no longer needs.
func (n *dictNode[V]) shrink(removed int) {
	n.count -= removed
	if n.children != nil && n.count <= dictLeafMin {
		n.merge()
	} else if n.count < cap(n.entries)/3 {
		n.entries = append([]Entry[V](nil), n.entries...)
	}
}
