package datastructs

import (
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
	g.hashes.heads = nil // so that the sort can have its memory
	order := radix.Order{
		Number: func(i int) uint64 { return uint64(g.hashes.at(i)) },
		Text:   func(i int) string { return g.entries.At(i).Key() },
	}
	loader := g.dict.Loader()
	for _, item := range order.Sort(g.entries.Len()) {
		loader.add(*g.entries.At(item.Index))
	}
	loader.Finish()
	return g.dict
}

func newEntry[V any](hash uint32, key, text string, value V) Entry[V] {
	var data strings.Builder
	data.Grow(len(key) + len(text))
	data.WriteString(key)
	data.WriteString(text)
	return Entry[V]{Value: value, hash: hash, keyLen: uint32(len(key)), data: data.String()}
}
