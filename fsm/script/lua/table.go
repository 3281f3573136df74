package lua

import (
	"iter"
	"math"
	"unsafe"
)

// Table is Lua's one data structure. It is laid out as the reference
// implementation lays it out, in an array and a chained scatter table, because
// scripts can see the layout: in the order of pairs, and so of cjson.encode, and
// in the length of an array with holes.
type Table struct {
	// Meta is the metatable, or nil.
	Meta *Table
	// Frozen makes every change an error.
	Frozen bool

	array    []Value
	nodes    []node // none, or a power of two
	lastFree int    // no node from here up is free
	serial   uint64
}

// NewTable returns an empty table with room for items in sequence and for fields.
func (s *State) NewTable(items, fields int) *Table {
	s.Alloc(tableBytes)
	t := &Table{serial: s.nextSerial()}
	s.resize(t, items, fields)
	return t
}

// NewList returns a table of values, from index 1 on.
func (s *State) NewList(values []Value) *Table {
	t := s.NewTable(len(values), 0)
	copy(t.array, values)
	return t
}

// Value returns the table as a value.
func (t *Table) Value() Value { return Value{kind: KindTable, ptr: unsafe.Pointer(t), bits: t.serial} }

// RawGet returns t[key], without metamethods.
func (s *State) RawGet(t *Table, key Value) Value {
	if item := t.item(key); item != nil {
		return *item
	}
	return t.valueAt(s.find(t, key))
}

// item returns where a key's value is kept if that is in the array, or else nil.
func (t *Table) item(key Value) *Value {
	// Processors convert a number that is out of range differently, but none to an index that equals it.
	if i := int(key.Float()); key.kind == KindNumber && uint(i-1) < uint(len(t.array)) && float64(i) == key.Float() {
		return &t.array[i-1]
	}
	return nil
}

// Item returns t[i], without metamethods.
func (s *State) Item(t *Table, i int) Value { return s.itemOr(t, i, (*State).RawGet) }

func (s *State) itemOr(t *Table, i int, get func(*State, *Table, Value) Value) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return get(s, t, Int(i))
}

// RawSet does t[key] = value, without metamethods.
func (s *State) RawSet(t *Table, key, value Value) {
	s.CheckWritable(t)
	*s.place(t, key) = value
}

// SetItem does t[i] = value, without metamethods.
func (s *State) SetItem(t *Table, i int, value Value) {
	if !t.Frozen && uint(i-1) < uint(len(t.array)) {
		t.array[i-1] = value
	} else {
		s.RawSet(t, Int(i), value)
	}
}

// CheckWritable throws an error if the table is frozen.
func (s *State) CheckWritable(t *Table) {
	if t.Frozen {
		s.Fault("Attempt to modify a readonly table")
	}
}

// Length returns an index whose item is not nil while the next one is, or 0.
func (s *State) Length(t *Table) int {
	low := len(t.array)
	if low > 0 && t.array[low-1].IsNil() {
		return s.border(t.array)
	}
	high := low + 1
	for ; !s.Item(t, high).IsNil(); low, high = high, 2*high {
		if high > math.MaxInt32/2 {
			return s.firstGap(t) - 1
		}
	}
	for high-low > 1 {
		s.Step(1)
		if middle := (low + high) / 2; s.Item(t, middle).IsNil() {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// border is the search of Length within an array that ends in nil.
func (s *State) border(array []Value) int {
	low, steps := 0, 0
	for high := len(array); high-low > 1; steps++ {
		if middle := (low + high) >> 1; array[middle-1].IsNil() {
			high = middle
		} else {
			low = middle
		}
	}
	s.Step(steps)
	return low
}

func (s *State) firstGap(t *Table) int {
	i := 1
	for ; !s.Item(t, i).IsNil(); i++ {
		s.Step(1)
	}
	return i
}

// Next returns the pair after key, or the first if key is nil. After the last it
// returns a nil key.
func (s *State) Next(t *Table, key Value) (nextKey, value Value) {
	position, found := s.positionAfter(t, key)
	if !found {
		s.Fault("invalid key to 'next'")
	}
	nextKey, value, _ = s.pairFrom(t, position)
	return nextKey, value
}

// NextPair is Next as a Shortcut.
func NextPair(s *State, t *Table, key Value) (nextKey, value Value) {
	if position, found := s.positionAfter(t, key); found {
		nextKey, value, _ = s.pairFrom(t, position)
	}
	return nextKey, value
}

// NextItem is the Shortcut of ipairs.
func NextItem(s *State, t *Table, index Value) (nextIndex, item Value) {
	if i := int(index.Float()); uint(i) < uint(len(t.array)) && !t.array[i].IsNil() {
		s.Step(2) // for pushing them
		return Int(i + 1), t.array[i]
	}
	return Nil, Nil
}

func (s *State) positionAfter(t *Table, key Value) (position int, found bool) {
	if key.IsNil() {
		return 0, true
	}
	if t.item(key) != nil {
		return int(key.Float()), true
	}
	i := s.find(t, key)
	return len(t.array) + i + 1, i >= 0
}

// Pairs yields every pair, in the order of Next.
func (s *State) Pairs(t *Table) iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		key, value, position := s.pairFrom(t, 0)
		for !key.IsNil() && yield(key, value) {
			key, value, position = s.pairFrom(t, position+1)
		}
	}
}

// pairFrom returns the first pair at or after a position, which counts the
// array and then the nodes.
func (s *State) pairFrom(t *Table, position int) (key, value Value, at int) {
	for at = position; at < len(t.array)+len(t.nodes); at++ {
		s.Step(1)
		if at < len(t.array) {
			if !t.array[at].IsNil() {
				return Int(at + 1), t.array[at], at
			}
		} else if n := &t.nodes[at-len(t.array)]; !n.value.IsNil() {
			return n.key, n.value, at
		}
	}
	return Nil, Nil, at
}

// arrayIndex returns the key as an index from 1 up, or 0 if it is none.
func arrayIndex(key Value) int {
	if f := key.Float(); key.kind == KindNumber && f >= 1 && f <= 1<<maxArrayBits && float64(int(f)) == f {
		return int(f)
	}
	return 0
}
