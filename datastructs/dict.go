package datastructs

import (
	"cmp"
	"iter"
	"math"
	"strings"
)

// Seed varies the hash function of a Dict, so that nobody who does not know it
// can choose keys that collide.
type Seed uint64

// Entry is one key of a Dict with what is stored under it: a text, a V or both.
// Key and text share one allocation, which is most of a small key's cost.
type Entry[V any] struct {
	Value  V
	hash   uint32
	keyLen uint32
	data   string
}

// Key returns the entry's key.
func (e Entry[V]) Key() string { return e.data[:e.keyLen] }

// Hash returns the hash by which the entry is ordered.
func (e Entry[V]) Hash() uint32 { return e.hash }

// Text returns the text stored with the key.
func (e Entry[V]) Text() string { return e.data[e.keyLen:] }

// compare orders the entry against a key with a hash.
func (e Entry[V]) compare(hash uint32, key string) int {
	if e.hash != hash {
		return cmp.Compare(e.hash, hash)
	}
	return strings.Compare(e.Key(), key)
}

// Dict is a hash table that keeps its entries in order of (hash, key). That
// order does not depend on how the table came to be, so cursors and ranks mean
// the same on every replica. It is a trie on the hash, with sorted leaves.
type Dict[V any] struct {
	root  dictNode[V]
	seed  Seed
	owner *owner
	// groupOf is nil unless the Dict is Grouped.
	groupOf func(key string) uint32
}

// NewDict returns an empty Dict.
func NewDict[V any](seed Seed) *Dict[V] {
	return &Dict[V]{seed: seed, owner: new(owner)}
}

// Clone returns an independent copy, in constant time.
func (d *Dict[V]) Clone() *Dict[V] {
	d.owner = new(owner)
	return &Dict[V]{root: d.root, seed: d.seed, owner: new(owner), groupOf: d.groupOf}
}

// Len returns the number of keys.
func (d *Dict[V]) Len() int { return d.root.count }

// Get returns the entry for key.
func (d *Dict[V]) Get(key string) (Entry[V], bool) {
	hash := d.hash(key)
	node, depth := &d.root, 0
	for ; node.children != nil; depth++ {
		node = &node.children[branch(hash, depth)]
	}
	if i, found := node.search(hash, key, depth); found {
		return node.entries[i], true
	}
	return Entry[V]{}, false
}

// Put stores text and value under key. It returns the entry as stored, and the
// entry that it replaced, if any.
func (d *Dict[V]) Put(key, text string, value V) (stored, old Entry[V], replaced bool) {
	stored = newEntry(d.hash(key), key, text, value)
	old, replaced = d.root.put(stored, 0, d.owner)
	return stored, old, replaced
}

// Update stores an entry that came from this Dict again, with a new Value. It
// does not copy the key or the text.
func (d *Dict[V]) Update(entry Entry[V], value V) {
	entry.Value = value
	d.root.put(entry, 0, d.owner)
}

// Delete removes key, and returns the entry that it had.
func (d *Dict[V]) Delete(key string) (Entry[V], bool) {
	return d.root.delete(d.hash(key), key, 0, d.owner)
}

// At returns the entry at a rank from 0 to Len()-1, in logarithmic time.
func (d *Dict[V]) At(rank int) Entry[V] {
	node := &d.root
	for node.children != nil {
		i := 0
		for ; rank >= node.children[i].count; i++ {
			rank -= node.children[i].count
		}
		node = &node.children[i]
	}
	return node.entries[rank]
}

// All yields every entry. The Dict must not change meanwhile.
func (d *Dict[V]) All() iter.Seq[Entry[V]] {
	return func(yield func(Entry[V]) bool) { d.root.walk(0, 0, yield) }
}

// Scan visits about count entries from cursor on, and returns the cursor to go
// on from, or 0 at the end. A cursor is a hash, so cursors rise, any number is
// a valid one, and a scan from 0 meets once each key that is there throughout.
func (d *Dict[V]) Scan(cursor uint64, count int, visit func(Entry[V])) (next uint64) {
	if cursor > math.MaxUint32 {
		return 0
	}
	count = max(count, 1)
	var last uint32
	d.root.walk(uint32(cursor), 0, func(e Entry[V]) bool {
		if count <= 0 && e.hash != last {
			next = uint64(e.hash)
			return false
		}
		visit(e)
		last = e.hash
		count--
		return true
	})
	return next
}
