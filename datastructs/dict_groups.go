package datastructs

import (
	"iter"

	"github.com/latchkey-kv/latchkey/internal/radix"
)

// GroupBits is the width of the number of a group of keys. It is the upper part of their hashes, so
// that a group lies in one piece of a Dict, and needs no index of its own.
const GroupBits = 14

const ungroupedBits = 32 - GroupBits

// Grouped returns a copy whose keys are in order of their groups, in time linear in their number.
// The copy shares the keys and texts. Cursors of the original mean nothing in it.
func (d *Dict[V]) Grouped(groupOf func(key string) uint32) *Dict[V] {
	grouped := &Dict[V]{seed: d.seed, owner: new(owner), groupOf: groupOf}
	entries := make([]Entry[V], 0, d.Len())
	for e := range d.All() {
		e.hash = grouped.hash(e.Key())
		entries = append(entries, e)
	}
	order := radix.Order{
		Number: func(i int) uint64 { return uint64(entries[i].hash) },
		Text:   func(i int) string { return entries[i].Key() },
	}
	loader := grouped.Loader()
	for _, item := range order.Sort(len(entries)) {
		loader.add(entries[item.Index])
	}
	loader.Finish()
	return grouped
}

// InGroups yields the entries of the groups from first to last, of a Dict that is grouped.
func (d *Dict[V]) InGroups(first, last uint32) iter.Seq[Entry[V]] {
	return func(yield func(Entry[V]) bool) {
		d.root.walk(first<<ungroupedBits, 0, func(e Entry[V]) bool { return e.hash>>ungroupedBits <= last && yield(e) })
	}
}

// HashOf returns the hash that a key has, or would have.
func (d *Dict[V]) HashOf(key string) uint32 { return d.hash(key) }
