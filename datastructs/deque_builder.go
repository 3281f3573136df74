package datastructs

import (
	"slices"
	"strings"
)

// DequeBuilder fills an empty Deque in bulk, a full leaf at a time.
type DequeBuilder struct {
	deque  *Deque
	leaves []dequeNode
	run    []string // the elements after those in leaves
}

// Builder returns a DequeBuilder for a deque that is new. The deque stays empty until Finish.
func (d *Deque) Builder() *DequeBuilder { return &DequeBuilder{deque: d} }

// Add appends an element.
func (b *DequeBuilder) Add(element string) {
	if len(b.run) == dequeWidth {
		b.endLeaf()
	}
	b.run = append(b.run, strings.Clone(element))
}

func (b *DequeBuilder) endLeaf() {
	b.leaves = append(b.leaves, newDequeNode(slices.Clone(b.run), nil, b.deque.owner))
	b.run = b.run[:0]
}

// Finish returns the deque. It ends the builder's use.
func (b *DequeBuilder) Finish() *Deque {
	d := b.deque
	if len(b.run) == 0 {
		return d
	}
	b.endLeaf()
	level := b.leaves
	for len(level) > 1 {
		var parents []dequeNode
		for children := range slices.Chunk(level, dequeWidth) {
			parents = append(parents, newDequeNode(nil, slices.Clone(children), d.owner))
		}
		level = parents
	}
	d.root = level[0]
	d.MarkChanged()
	return d
}
