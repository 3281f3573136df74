package datastructs

import (
	"sort"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/radix"
)

// gathered is the entries of a Dict that is yet to be built, in the order in which they
// came. Building it from all of them at once allocates each node once, and moves nothing.
type gathered[V any] struct {
	dict    *Dict[V] // empty until build
	entries Log[Entry[V]]
	hashes  hashChains

	textBytes int64
	// longest is the length of the longest key or text.
	longest int
}

// add copies a key with its text, unless it has that key already.
func (g *gathered[V]) add(key, text string, value V) (added bool) {
	hash := g.dict.hash(key)
	for place := range g.hashes.placesOf(hash) {
		if g.entries.At(place).Key() == key {
			return false
		}
	}
	*g.entries.Add() = newEntry(hash, key, text, value)
	g.hashes.add(hash)
	g.textBytes += int64(len(key) + len(text))
	g.longest = max(g.longest, len(key), len(text))
	return true
}

// fitsPacked reports whether the entries are few and short enough for packedPairs.
func (g *gathered[V]) fitsPacked() bool {
	return g.entries.Len() <= SmallLen && g.longest <= packedTextBytes
}

func (g *gathered[V]) build() *Dict[V] {
	order := radix.Order{
		Number: func(i int) uint64 { return uint64(g.hashes.at(i)) },
		Text:   func(i int) string { return g.entries.At(i).Key() },
	}
	g.dict.root = g.nodeOf(order.Sort(g.entries.Len()), 0)
	return g.dict
}

func (g *gathered[V]) nodeOf(items []radix.Item, depth int) dictNode[V] {
	n := dictNode[V]{count: len(items), owner: g.dict.owner}
	if len(items) <= dictLeafMax || depth == dictMaxDepth {
		n.entries = make([]Entry[V], len(items))
		for i, item := range items {
			n.entries[i] = *g.entries.At(item.Index)
		}
		return n
	}
	n.children = new([dictFanout]dictNode[V])
	for i := range n.children {
		size := sort.Search(len(items), func(j int) bool { return branch(g.hashes.at(items[j].Index), depth) > i })
		n.children[i], items = g.nodeOf(items[:size], depth+1), items[size:]
	}
	return n
}

func newEntry[V any](hash uint32, key, text string, value V) Entry[V] {
	var data strings.Builder
	data.Grow(len(key) + len(text))
	data.WriteString(key)
	data.WriteString(text)
	return Entry[V]{Value: value, hash: hash, keyLen: uint32(len(key)), data: data.String()}
}
