// Package datastructs holds the containers that the state machine is made of.
// They know nothing of Redis or Raft, and they share these habits.
//
// They are deterministic. Every order, and every choice by rank, follows from
// the contents and the seed, or else is written out by Encode. A container and
// its decoded copy answer every later call alike.
//
// They are copy-on-write. Clone takes constant time, and afterwards a change to
// either copy duplicates only the nodes on its path. One goroutine may read a
// container while another clones it, or changes a clone of it.
//
// Those that can be the value of a key can also be changed in place and put back:
// between Record(journal) and Record(nil), they note how to undo each change.
//
// They copy the strings that they keep, since those are usually slices of a
// large log entry. The strings that they return stay valid for ever.
//
// A new one is best filled through its Builder, which gives the same container as
// adding the elements one by one would.
//
// They shrink as they empty, and no call on one element rebuilds a large one.
package datastructs

// owner marks the nodes that a container may change in place: those that carry
// its own owner. Cloning gives both sides a new one, which freezes every node
// there is. It has a size so that each one has an address of its own.
type owner struct{ _ byte }

// ChangeMark is embedded in the containers that can be the value of a key, and
// tells their holder whether a command has changed them.
type ChangeMark struct{ changed bool }

// MarkChanged records a change.
func (m *ChangeMark) MarkChanged() { m.changed = true }

// TakeChanged reports whether there was a change since the last call.
func (m *ChangeMark) TakeChanged() bool {
	changed := m.changed
	m.changed = false
	return changed
}
