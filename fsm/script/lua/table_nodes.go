package lua

import (
	"math"
	"math/bits"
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

// home returns the node at which a key's chain starts. It notes a string's hash
// in the key.
func (s *State) home(t *Table, key *Value) int {
	mask := uint32(len(t.nodes) - 1)
	switch key.kind {
	case KindString:
		if key.hash == 0 {
			s.Step(int(key.bits / 2))
			key.hash = hashString(key.Text())
		}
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

// find returns the index of a key's node, or -1.
func (s *State) find(t *Table, key *Value) int {
	if len(t.nodes) == 0 || key.IsNil() {
		return -1
	}
	if len(t.nodes) > cachedNodes {
		s.Step(uncachedSteps)
	}
	i := s.home(t, key)
	for ; i >= 0; i = int(t.nodes[i].next) - 1 {
		s.Step(probeSteps)
		if other := &t.nodes[i].key; other.hash == key.hash && s.RawEqual(*other, *key) {
			break
		}
	}
	return i
}

// slot returns where a key's value is kept, or nil.
func (s *State) slot(t *Table, key *Value) *Value {
	if i := arrayIndex(*key); uint(i-1) < uint(len(t.array)) {
		return &t.array[i-1]
	}
	if i := s.find(t, key); i >= 0 {
		return &t.nodes[i].value
	}
	return nil
}

// place is slot, but makes room for a key that is new.
func (s *State) place(t *Table, key Value) *Value {
	for {
		if slot := s.slot(t, &key); slot != nil {
			return slot
		}
		if key.IsNil() {
			s.Fault("table index is nil")
		} else if key.kind == KindNumber && math.IsNaN(key.Float()) {
			s.Fault("table index is NaN")
		}
		if n := s.claim(t, &key); n != nil {
			n.key = key
			return &n.value
		}
		s.rebuild(t, key)
	}
}

// claim returns a node in the key's chain for it to take, or nil if none is
// free. A key that occupies the first node of another key's chain is moved out of the way.
func (s *State) claim(t *Table, key *Value) *node {
	if len(t.nodes) == 0 {
		return nil
	}
	at := s.home(t, key)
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
	before := s.home(t, &home.key)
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
	for i := range t.array {
		if !t.array[i].IsNil() {
			count(i + 1)
		}
	}
	for i := range t.nodes {
		if !t.nodes[i].value.IsNil() {
			count(arrayIndex(t.nodes[i].key))
		}
	}
	count(arrayIndex(extra))

	items, inArray, below := 0, 0, 0
	for power, n := range byBits {
		below += n
		if n > 0 && below > (1<<power)/2 {
			items, inArray = 1<<power, below
		}
	}
	s.resize(t, items, total-inArray)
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
