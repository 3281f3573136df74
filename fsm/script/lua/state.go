package lua

import "math"

const (
	initialStack = 64

	// firstRunSerial is above the serial numbers of what a host builds for all runs.
	firstRunSerial = 1 << 20
)

// State runs Lua code, one run at a time. Nothing of a run is left in it afterwards.
type State struct {
	// Globals holds the global variables.
	Globals *Table
	// StringMeta is the metatable of all strings.
	StringMeta *Table

	thread // the one that is running

	budget, left Budget
	kept         int64 // of the bytes spent, those that no census gives back
	exceeded     string
	serial       uint64
	thrown       *Error // the error that is on its way to a Protect
	aborted      error
	joined       Buffer // the last long concatenation, which the next may extend

	running    *Coroutine
	resumers   []thread     // those that wait for the running coroutine
	coroutines []*Coroutine // those that have started and not ended

	stackSpace [initialStack]Value
	frameSpace [8]frame
	pinSpace   [4]Value
}

// thread is the stack of the main program or of a coroutine.
type thread struct {
	stack  []Value
	base   int // where the slots or arguments of the running function start
	top    int
	frames []frame
	pinned []Value

	nested   int // the calls in progress that were made from Go
	height   int // bounds the depth of Go's stack, in Go calls
	tallest  int // the height that has been paid for
	returned int // where the values of a return statement start
}

// NewBuilder returns a State with a practically unlimited budget, for a host to build the tables and
// functions that it then freezes and keeps from run to run.
func NewBuilder() *State {
	return &State{left: Budget{Steps: math.MaxInt64, Bytes: math.MaxInt64}}
}

// Run calls body on a budget. It returns nil, the *Error that was thrown and not
// caught, or the reason for which the run was aborted.
func (s *State) Run(budget Budget, body func()) (err error) {
	s.budget, s.left, s.serial = budget, budget, firstRunSerial
	s.thread = thread{stack: s.stackSpace[:], frames: s.frameSpace[:0], pinned: s.pinSpace[:0]}
	defer func() {
		if s.aborted != nil {
			_ = recover()
			err = s.aborted
		}
		s.stopCoroutines()
		*s = State{Globals: s.Globals, StringMeta: s.StringMeta}
	}()
	if thrown := s.Protect(body); thrown != nil {
		return thrown
	}
	return nil
}

func (s *State) nextSerial() uint64 {
	s.serial++
	return s.serial
}

// Push adds a value to the results of a Native.
func (s *State) Push(v Value) { s.pushOr(v, (*State).doubleStack) }

func (s *State) pushOr(v Value, grow func(*State)) {
	if s.top == len(s.stack) {
		grow(s)
	}
	s.stack[s.top] = v
	s.top++
}

// PushAll pushes each of the values.
func (s *State) PushAll(values ...Value) {
	s.Step(len(values))
	s.reserve(s.top + len(values))
	room := s.stack[s.top:][:len(values)]
	for i := range values { //nolint:staticcheck // there are seldom enough for copy to be faster
		room[i] = values[i]
	}
	s.top += len(values)
}

// Pop takes back the last value pushed.
func (s *State) Pop() Value {
	s.top--
	return s.stack[s.top]
}

// settle leaves exactly n values on the stack from a position on.
func (s *State) settle(at, n int) {
	for s.top < at+n {
		s.Push(Nil)
	}
	s.top = at + n
}

// lower moves the values from a position to the top down to another.
func (s *State) lower(from, to int) {
	switch s.top - from {
	case 0:
		s.top = to
	case 1:
		s.stack[to], s.top = s.stack[from], to+1
	default:
		s.top = to + copy(s.stack[to:], s.stack[from:s.top])
	}
}

// first takes the values from a position on off the stack, and returns the first.
func (s *State) first(at int) (v Value) {
	if s.top > at {
		v = s.stack[at]
	}
	s.top = at
	return v
}

func (s *State) reserve(size int) {
	if size > len(s.stack) {
		s.growStack(size)
	}
}

func (s *State) doubleStack() { s.growStack(s.top + 1) }

func (s *State) growStack(size int) {
	size = max(size, 2*len(s.stack))
	s.Alloc(size * valueBytes)
	s.stack = appendInPieces(make([]Value, 0, size), s.stack)[:size]
}
