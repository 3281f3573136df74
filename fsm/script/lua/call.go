package lua

import "unsafe"

const (
	// The depths at which the reference implementation gives up.
	maxFrames = 20_000
	maxNested = 200

	// maxHeight keeps Go's stack below about 100 MiB, however deep the
	// expressions are in the functions that recurse.
	maxHeight    = 400_000
	nativeHeight = 8
	heightBytes  = 256
	heightSteps  = 30 // for moving a stack as it grows

	callSteps = 8

	nestedOverflow = "C stack overflow"
)

// Native is a function written in Go. It reads its arguments with State.Arg and the like, and what it
// pushes are its results.
type Native func(s *State)

// Shortcut takes a turn of a for loop over a table in place of the loop's generator, a Native, which halves
// the time of a turn. It charges what that would, and its control is the key of the turn before. It
// throws no error, but returns a nil key to have the generator called after all.
type Shortcut func(s *State, t *Table, control Value) (key, value Value)

// Function is a Native, or a Lua function with the variables that it closes over.
type Function struct {
	native   Native
	shortcut Shortcut
	code     *code
	upvalues []*Value
	serial   uint64
}

// frame is a call in progress.
type frame struct {
	function  *Function
	called    *origin // how the caller named the function, or nil
	line      int     // where a Lua function last called, or met an error
	replaced  int     // how many callers have ended in a tail call to it
	args      int     // a Native's arguments; or the variable ones, which lie below base
	allocated int     // the bytes allocated while it was the running function
}

// NewFunction returns a Native as a value. It is given the values that the Native closes over.
func (s *State) NewFunction(native Native, closed ...Value) Value {
	f := s.newFunction(&Function{native: native})
	for _, v := range closed {
		f.Function().upvalues = append(f.Function().upvalues, &v)
	}
	return f
}

// NewGenerator is NewFunction for a Native that has a Shortcut.
func (s *State) NewGenerator(native Native, shortcut Shortcut) Value {
	return s.newFunction(&Function{native: native, shortcut: shortcut})
}

// Load returns a chunk as a function.
func (s *State) Load(chunk *Chunk) Value { return s.newFunction(&Function{code: chunk.main}) }

func (s *State) newFunction(f *Function) Value {
	s.Alloc(functionBytes + len(f.upvalues)*pointerBytes)
	f.serial = s.nextSerial()
	return f.value()
}

func (f *Function) value() Value {
	return Value{kind: KindFunction, ptr: unsafe.Pointer(f), bits: f.serial}
}

// IsNative reports whether the function is written in Go.
func (f *Function) IsNative() bool { return f.native != nil }

// Call calls a function and returns its first result.
func (s *State) Call(callee Value, args ...Value) Value {
	at := s.top
	s.CallAndPush(callee, args...)
	return s.first(at)
}

// CallAndPush calls a function and pushes all its results.
func (s *State) CallAndPush(callee Value, args ...Value) {
	at := s.top
	s.PushAll(args...)
	s.callNested(callee, at, nil)
}

func (s *State) callNested(callee Value, at int, called *origin) {
	s.nested++
	if s.nested >= maxNested {
		s.overflow(nestedOverflow)
	}
	s.call(callee, at, called)
	s.nested--
}

func (s *State) frame() *frame { return &s.frames[len(s.frames)-1] }

// call replaces the arguments, which lie from a position to the top, with the results.
func (s *State) call(callee Value, at int, called *origin) {
	function := callee.Function()
	if function == nil {
		function = s.callHandler(callee, at, called)
	}
	if len(s.frames) >= maxFrames || s.height > maxHeight {
		s.overflow("stack overflow")
	}
	base, height := s.base, s.height
	s.frames = append(s.frames, frame{})
	f := s.frame()
	f.function, f.called, f.args = function, called, s.top-at
	results := s.top
	if function.native != nil {
		s.rise(height + nativeHeight)
		s.base = at
		function.native(s)
	}
	for code := function.code; code != nil; { // once more for each tail call
		s.rise(height + code.height)
		s.Step(code.params)
		// Most calls pass every parameter, and find room.
		if code.variadic || s.top < at+code.params || at+code.slots > len(s.stack) {
			s.enter(code, at)
		} else {
			s.base, s.top = at, at+code.slots
		}
		switch code.body(s) {
		case flowReturn:
			results, code = s.returned, nil
		case flowTailCall:
			s.lower(s.returned, at)
			code = s.frame().function.code
		default:
			results, code = s.top, nil
		}
	}
	s.lower(results, at)
	s.frames = s.frames[:len(s.frames)-1]
	s.base, s.height = base, height
}

// callHandler returns the metamethod for a callee that is no function, and makes that its first argument.
func (s *State) callHandler(callee Value, at int, called *origin) *Function {
	function := s.Metamethod(callee, eventCall).Function()
	if function == nil {
		s.typeFault(callee, "call", called)
	}
	s.Push(Nil)
	copy(s.stack[at+1:], s.stack[at:s.top-1])
	s.stack[at] = callee
	return function
}

// enter lays out a function's slots over its arguments, or above them if their
// number varies.
func (s *State) enter(code *code, at int) {
	if s.top < at+code.params {
		s.settle(at, code.params)
	}
	s.base = at
	if code.variadic {
		s.frame().args = s.top - at - code.params
		s.base = s.top
		s.PushAll(s.stack[at : at+code.params]...)
	}
	s.reserve(s.base + code.slots)
	s.top = s.base + code.slots
}

func (s *State) varargs() []Value { return s.stack[s.base-s.frame().args : s.base] }

// rise charges for a call that takes Go's stack to a height.
func (s *State) rise(height int) { s.riseOr(height, (*State).payForHeight) }

func (s *State) riseOr(height int, pay func(*State)) {
	s.Step(callSteps)
	s.height = height
	if height > s.tallest {
		pay(s)
	}
}

func (s *State) payForHeight() {
	s.Alloc((s.height - s.tallest) * heightBytes)
	s.Step((s.height - s.tallest) * heightSteps)
	s.tallest = s.height
}

// Descend charges a Native for one more level of its own recursion, which it
// must bound. Ascend leaves that level.
func (s *State) Descend() { s.rise(s.height + 2) }

// Ascend undoes Descend.
func (s *State) Ascend() { s.height -= 2 }
