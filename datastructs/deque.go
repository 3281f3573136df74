package datastructs

import (
	"iter"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// dequeItemBytes is what one element of a Deque costs beyond its text.
const dequeItemBytes = 24

// Deque is a sequence of strings. It is a tree of short runs, in which each node
// knows how many elements it holds, so any position is a few steps away.
type Deque struct {
	ChangeMark
	root    dequeNode
	owner   *owner
	journal *Journal
}

// NewDeque returns an empty Deque.
func NewDeque() *Deque { return &Deque{owner: new(owner)} }

// Clone returns an independent copy, in constant time.
func (d *Deque) Clone() *Deque {
	d.owner = new(owner)
	return &Deque{root: d.root, owner: new(owner)}
}

// Record has later changes noted in a journal, or with nil in none.
func (d *Deque) Record(j *Journal) { d.journal = j }

// Len returns the number of elements.
func (d *Deque) Len() int { return d.root.count }

// Bytes estimates the memory that the deque takes, from its contents alone.
func (d *Deque) Bytes() int64 { return d.root.textBytes + int64(d.Len())*dequeItemBytes }

// TextBytes returns the length of the elements from one index up to another together.
func (d *Deque) TextBytes(from, to int) int {
	return int(d.root.textBefore(to) - d.root.textBefore(from))
}

// At returns the element at an index from 0 to Len()-1.
func (d *Deque) At(index int) string {
	run, i := d.root.run(index)
	return run[i]
}

// Set replaces the element at an index.
func (d *Deque) Set(index int, element string) {
	d.MarkChanged()
	if d.journal != nil {
		d.journal.add(d, index, d.Len(), d.At(index))
	}
	d.root.set(index, strings.Clone(element), d.owner)
}

// Insert adds an element, which gets an index from 0 to Len().
func (d *Deque) Insert(index int, element string) {
	d.MarkChanged()
	if d.journal != nil {
		d.journal.add(d, index, d.Len(), "")
	}
	d.insert(index, strings.Clone(element))
}

func (d *Deque) insert(index int, element string) {
	d.root.insert(index, element, d.owner)
	if d.root.width() > dequeWidth {
		left, right := d.root.halves(d.owner)
		d.root = newDequeNode(nil, []dequeNode{left, right}, d.owner)
	}
}

// Delete removes the elements from one index up to, but not including, another.
// It takes logarithmic time, however many they are.
func (d *Deque) Delete(from, to int) {
	if from >= to {
		return
	}
	d.MarkChanged()
	if d.journal != nil {
		d.recordDelete(from, to)
	}
	d.delete(from, to)
}

// recordDelete notes a few elements one by one. To keep more, it freezes the tree.
func (d *Deque) recordDelete(from, to int) {
	const few = 16
	if to-from > few {
		root := d.root
		d.owner = new(owner)
		d.journal.Add(pathBytes+(to-from)*dequeItemBytes, func() { d.root = root })
		return
	}
	for index := from; index < to; index++ {
		d.journal.add(d, from, d.Len()-(index-from), d.At(index))
	}
}

// revert takes back a change to one element. The length before the change tells whether it was an
// insertion, a deletion or a replacement.
func (d *Deque) revert(u *undo) {
	switch {
	case u.length < d.Len():
		d.delete(u.at, u.at+1)
	case u.length > d.Len():
		d.insert(u.at, u.text)
	default:
		d.root.set(u.at, u.text, d.owner)
	}
}

func (d *Deque) delete(from, to int) {
	d.root.delete(from, to, d.owner)
	for len(d.root.children) == 1 {
		d.root = d.root.children[0]
	}
}

// Forward yields the indexes and elements from an index to the last. The deque
// must not change meanwhile.
func (d *Deque) Forward(from int) iter.Seq2[int, string] { return d.walk(from, 1) }

// Backward is Forward towards the first element.
func (d *Deque) Backward(from int) iter.Seq2[int, string] { return d.walk(from, -1) }

func (d *Deque) walk(from, step int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for index := from; 0 <= index && index < d.Len(); {
			run, i := d.root.run(index)
			for ; 0 <= i && i < len(run); i, index = i+step, index+step {
				if !yield(index, run[i]) {
					return
				}
			}
		}
	}
}

// Encode writes the deque.
func (d *Deque) Encode(e *wire.Encoder) {
	e.Count(d.Len())
	for _, element := range d.Forward(0) {
		e.Text(element)
	}
}

// DecodeDeque reads what Encode wrote.
func DecodeDeque(d *wire.Decoder) *Deque {
	elements := NewDeque().Builder()
	for range d.TransientItems() {
		elements.Add(d.Text())
	}
	deque := elements.Finish()
	deque.TakeChanged()
	return deque
}
