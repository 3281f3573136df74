package lua

import (
	"strings"
	"unsafe"

	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
)

const (
	// sharedTextBytes is the length from which a string is counted once, however many
	// values refer to it. A shorter one is cheaper to copy than to look up.
	sharedTextBytes = 256

	objectSteps     = 20 // for a table, a function or a short string
	sharedTextSteps = 60
)

// census measures the memory that a run can still reach, so that its garbage stops
// counting against its budget. Go's collector cannot say that, since it runs at another
// moment on each replica. A census follows from the run alone.
//
// A string may be a slice of a far longer one, which it keeps in memory. So a census
// also gives each string bytes of its own.
type census struct {
	state *State
	room  int64 // what may still be counted

	seen    []uint64 // a bit for each serial number
	pending []Value  // objects that are seen, and not yet looked into

	firstUse map[textID]*Value
	texts    []*Value // the first use of each long string
	repeats  []repeat
}

type textID struct {
	ptr    unsafe.Pointer
	length uint64
}

type repeat struct{ use, first *Value }

// reclaim gives the budget back all memory that the run can no longer reach, while
// it is about to allocate n bytes. It aborts the run if there is no room for those.
func (s *State) reclaim(n int) {
	if !s.budget.Reclaims {
		s.Abort(ErrBytes)
	}
	c := census{state: s, room: s.budget.Bytes - s.kept, seen: make([]uint64, s.serial/64+1), firstUse: map[textID]*Value{}}
	c.count(n)
	s.Scan(8 * len(c.seen))
	s.joined = Buffer{}
	c.roots()
	for len(c.pending) > 0 {
		last := len(c.pending) - 1
		object := c.pending[last]
		c.pending = c.pending[:last]
		c.object(object)
	}
	c.copyTexts()
	s.left.Bytes = c.room
}

func (c *census) count(bytes int) {
	c.room -= int64(bytes)
	if c.room < 0 {
		c.state.Abort(ErrBytes)
	}
}

func (c *census) roots() {
	s := c.state
	c.thread(&s.thread)
	for i := range s.resumers {
		c.thread(&s.resumers[i])
	}
	for _, co := range s.coroutines {
		c.value(&co.self)
	}
	if s.Globals != nil { // they are frozen, but a host may put the run's arguments there
		for _, n := range s.Globals.nodes {
			c.value(&n.value)
		}
	}
}

func (c *census) thread(t *thread) {
	c.count(len(t.stack)*valueBytes + t.tallest*heightBytes)
	c.values(t.stack[:t.top])
	c.values(t.pinned)
	for _, f := range t.frames {
		c.value(new(f.function.value()))
		if f.function.IsNative() {
			c.count(f.allocated) // what it has built so far is known only to Go
		}
	}
}

func (c *census) values(values []Value) {
	c.state.Step(len(values))
	for i := range values {
		c.value(&values[i])
	}
}

func (c *census) value(v *Value) {
	switch v.kind {
	case KindString:
		c.text(v)
	case kindCell:
		c.count(valueBytes)
		c.value(v.cell())
	case KindTable, KindFunction, KindThread:
		if word, bit := &c.seen[v.bits/64], uint64(1)<<(v.bits%64); v.bits > firstRunSerial && *word&bit == 0 {
			*word |= bit
			c.pending = append(c.pending, *v)
		}
	}
}

func (c *census) object(v Value) {
	c.state.Step(objectSteps)
	if t := v.Table(); t != nil {
		c.table(t)
	} else if f := v.Function(); f != nil {
		c.count(functionBytes + len(f.upvalues)*(pointerBytes+valueBytes))
		c.state.Step(len(f.upvalues))
		for _, upvalue := range f.upvalues {
			c.value(upvalue)
		}
	} else {
		c.coroutine(v.Coroutine())
	}
}

func (c *census) table(t *Table) {
	c.count(tableBytes + len(t.array)*valueBytes + len(t.nodes)*nodeBytes)
	c.values(t.array)
	c.state.Step(2 * len(t.nodes))
	for i := range t.nodes {
		c.value(&t.nodes[i].key)
		c.value(&t.nodes[i].value)
	}
	if t.Meta != nil {
		meta := t.Meta.Value()
		c.value(&meta)
	}
}

func (c *census) coroutine(co *Coroutine) {
	c.count(coroutineBytes)
	c.value(&co.body)
	if co.Status == Suspended && co.next != nil {
		c.count(startBytes)
		c.thread(&co.thread)
	}
}

func (c *census) text(v *Value) {
	if v.bits < sharedTextBytes {
		c.count(int(v.bits))
		c.state.Step(objectSteps)
		v.ptr = String(strings.Clone(v.Text())).ptr
		return
	}
	c.state.Step(sharedTextSteps)
	id := textID{v.ptr, v.bits}
	switch first := c.firstUse[id]; first {
	case v: // an upvalue is reached through each of its closures
	case nil:
		c.count(int(v.bits))
		c.firstUse[id], c.texts = v, append(c.texts, v)
	default:
		c.repeats = append(c.repeats, repeat{v, first})
	}
}

// copyTexts releases each long string as soon as it is copied, so that it never holds two copies of them all.
func (c *census) copyTexts() {
	c.firstUse = nil
	for _, r := range c.repeats {
		r.use.ptr = nil
	}
	for _, v := range c.texts {
		c.state.Step(int(v.bits / allocBytesAStep))
		v.ptr = unsafe.Pointer(unsafe.SliceData(bulk.Append(nil, v.Text())))
	}
	for _, r := range c.repeats {
		r.use.ptr = r.first.ptr
	}
}

// pin shows a census a value that only a variable of Go refers to, until unpin.
func (s *State) pin(v Value) { s.pinned = append(s.pinned, v) }

// unpin ends the last pin.
func (s *State) unpin() {
	last := len(s.pinned) - 1
	s.pinned[last].ptr = nil
	s.pinned = s.pinned[:last]
}
