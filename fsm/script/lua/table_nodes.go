package lua

import (
	"math"
	"math/bits"
	"unsafe"
)

const (
	maxArrayBits = 26

	// probeSteps is the cost of looking at one node. Charging each makes keys
	// that were chosen to collide harmless.
	probeSteps = 2
	// A table of more than cachedNodes outgrows the processor's cache.
	cachedNodes   = 1 << 12
	uncachedSteps = 30
)

// node is a pair that is not in the array. A node whose value is nil keeps its
// key and its place in a chain until the table is rebuilt.
type node struct {
	key, value Value
	next       int32 // one more than the index of the next in the chain, or 0
}

func hashString(text string) uint32 {
	h := uint32(len(text))
	for i := len(text) - 1; i >= 0; i-- {
		h ^= h<<5 + h>>2 + uint32(text[i])
	}
	return h
}

// hashed notes a string's hash in it.
func (s *State) hashed(key Value) Value {
	if key.kind == KindString && key.hash == 0 {
		key.hash = s.hashOf(key)
	}
	return key
}

func (s *State) hashOf(text Value) uint32 {
	s.Step(int(text.bits / 2))
	return hashString(text.Text())
}

// home returns the node at which the chain of a hashed key starts.
func (t *Table) home(key Value) int {
	mask := uint32(len(t.nodes) - 1)
	switch key.kind {
	case KindString:
		return int(key.hash & mask)
	case KindBool:
		return int(uint32(key.bits) & mask)
	case KindNumber:
		if f := key.Float(); f == 0 || math.IsNaN(f) {
			return 0
		}
	}
	return int((uint32(key.bits) + uint32(key.bits>>32)) % (mask | 1))
}

// find returns the index of a key's node, or -1. It has a loop of its own for a name, which
// is a short string that was hashed beforehand. That loop makes no call.
func (s *State) find(t *Table, key Value) int {
	nodes := t.nodes
	if key.hash == 0 || key.bits >= searchBytesAStep || uint(len(nodes)-1) >= cachedNodes {
		i, _ := s.search(t, key)
		return i
	}
	i, steps := int(key.hash)&(len(nodes)-1), 0
	for ; i >= 0; i = int(nodes[i].next) - 1 {
		steps += probeSteps
		if other := &nodes[i].key; other.hash == key.hash && other.bits == key.bits && sameBytes(other.ptr, key.ptr, key.bits) {
			break
		}
	}
	s.Step(steps)
	return i
}

func sameBytes(a, b unsafe.Pointer, length uint64) bool {
	if a != b {
		for i := range length {
			if *(*byte)(unsafe.Add(a, i)) != *(*byte)(unsafe.Add(b, i)) {
				return false
			}
		}
	}
	return true
}

// search is find for any key. It also returns the key's hash, if it is a string that had to be hashed.
func (s *State) search(t *Table, key Value) (i int, hash uint32) {
	if len(t.nodes) == 0 || key.IsNil() {
		return -1, key.hash
	}
	if len(t.nodes) > cachedNodes {
		s.Step(uncachedSteps)
	}
	key = s.hashed(key)
	for i = t.home(key); i >= 0; i = int(t.nodes[i].next) - 1 {
		s.Step(probeSteps)
		if other := &t.nodes[i].key; other.hash == key.hash && s.RawEqual(*other, key) {
			break
		}
	}
	return i, key.hash
}

// valueAt returns the value of the node that find has returned.
func (t *Table) valueAt(i int) Value {
	if i < 0 {
		return Nil
	}
	return t.nodes[i].value
}

// place returns where a key's value is kept, and makes room for a key that is new.
func (s *State) place(t *Table, key Value) *Value {
	if item := t.item(key); item != nil {
		return item
	}
	var i int
	if key.hash != 0 {
		i = s.find(t, key)
	} else {
		i, key.hash = s.search(t, key)
	}
	if i >= 0 {
		return &t.nodes[i].value
	}
	return s.insert(t, key)
}

// insert is place for a key that has been looked for in vain.
func (s *State) insert(t *Table, key Value) *Value {
	if key.IsNil() {
		s.Fault("table index is nil")
	} else if key.kind == KindNumber && math.IsNaN(key.Float()) {
		s.Fault("table index is NaN")
	}
	if n := s.claim(t, key); n != nil {
		n.key = key
		return &n.value
	}
	s.rebuild(t, key)
	return s.place(t, key)
}

// claim returns a node in the key's chain for it to take, or nil if none is
// free. A key that occupies the first node of another key's chain is moved out of the way.
func (s *State) claim(t *Table, key Value) *node {
	if len(t.nodes) == 0 {
		return nil
	}
	at := t.home(s.hashed(key))
	home := &t.nodes[at]
	if home.value.IsNil() {
		return home
	}
	for t.lastFree--; t.lastFree >= 0 && !t.nodes[t.lastFree].key.IsNil(); {
		t.lastFree--
	}
	if t.lastFree < 0 {
		return nil
	}
	free, link := &t.nodes[t.lastFree], int32(t.lastFree+1)
	before := t.home(s.hashed(home.key))
	if before == at {
		free.next, home.next = home.next, link
		return free
	}
	for ; int(t.nodes[before].next)-1 != at; before = int(t.nodes[before].next) - 1 {
		s.Step(probeSteps)
	}
	t.nodes[before].next = link
	*free, *home = *home, node{}
	return home
}

// rebuild resizes a full table for its pairs and one more key. The array becomes
// the largest power of two of which more than half would be used.
func (s *State) rebuild(t *Table, extra Value) {
	s.Step(maxArrayBits + len(t.array) + len(t.nodes))
	var byBits [maxArrayBits + 1]int
	total := 0
	count := func(index int) {
		total++
		if index > 0 {
			byBits[bits.Len(uint(index-1))]++
		}
	}
	for power, from := 0, 0; from < len(t.array); power, from = power+1, 1<<power {
		used := countValues(t.array[from:min(1<<power, len(t.array))])
		byBits[power], total = used, total+used
	}
	for i := range t.nodes {
		if !t.nodes[i].value.IsNil() {
			count(arrayIndex(t.nodes[i].key))
		}
	}
	count(arrayIndex(extra))

	items, inArray, below := 0, 0, 0
	for power := 0; power <= maxArrayBits && (1<<power)/2 < total; power++ {
		n := byBits[power]
		below += n
		if n > 0 && below > (1<<power)/2 {
			items, inArray = 1<<power, below
		}
	}
	s.resize(t, items, total-inArray)
}

func countValues(values []Value) (count int) {
	for i := range values {
		if !values[i].IsNil() {
			count++
		}
	}
	return count
}

func (s *State) resize(t *Table, items, fields int) {
	array, nodes := t.array, t.nodes
	if items != len(array) {
		s.Alloc(items * valueBytes)
		t.array = appendInPieces(make([]Value, 0, items), array[:min(items, len(array))])[:items]
	}
	var room []node
	if fields > 0 {
		size := 1 << bits.Len(uint(fields-1))
		s.Alloc(size * nodeBytes)
		room = make([]node, size)
	}
	t.nodes, t.lastFree = room, len(room)
	for i := items; i < len(array); i++ {
		if !array[i].IsNil() {
			*s.place(t, Int(i+1)) = array[i]
		}
	}
	for i := len(nodes) - 1; i >= 0; i-- {
		if !nodes[i].value.IsNil() {
			*s.place(t, nodes[i].key) = nodes[i].value
		}
	}
}
