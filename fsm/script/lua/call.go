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

// Function is a Native, or a Lua function with the variables that it closes over.
type Function struct {
	native   Native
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
	function := s.callable(callee, at, called)
	if len(s.frames) >= maxFrames || s.height > maxHeight {
		s.overflow("stack overflow")
	}
	base, height := s.base, s.height
	s.frames = append(s.frames, frame{function: function, called: called, args: s.top - at})
	if function.native != nil {
		s.rise(height + nativeHeight)
		s.base = at
		results := s.top
		function.native(s)
		s.lower(results, at)
	} else {
		s.runLua(function.code, at)
	}
	s.frames = s.frames[:len(s.frames)-1]
	s.base, s.height = base, height
}

// callable returns the function to run for a callee: itself, or its metamethod,
// for which it becomes the first argument.
func (s *State) callable(callee Value, at int, called *origin) *Function {
	if function := callee.Function(); function != nil {
		return function
	}
	function := s.Metamethod(callee, eventCall).Function()
	if function == nil {
		s.typeFault(callee, "call", called)
	}
	s.Push(Nil)
	copy(s.stack[at+1:], s.stack[at:s.top-1])
	s.stack[at] = callee
	return function
}

// runLua runs the function of the top frame, and those that it ends by calling.
func (s *State) runLua(code *code, at int) {
	for height := s.height; ; {
		s.rise(height + code.height)
		s.enter(code, at)
		switch code.body(s) {
		case flowReturn:
			s.lower(s.returned, at)
			return
		case flowTailCall:
			s.lower(s.returned, at)
			code = s.frame().function.code
		default:
			s.top = at
			return
		}
	}
}

// enter lays out a function's slots over its arguments, or above them if their
// number varies.
func (s *State) enter(code *code, at int) {
	s.Step(code.params)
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
func (s *State) rise(height int) {
	s.Step(callSteps)
	s.height = height
	if height > s.tallest {
		s.Alloc((height - s.tallest) * heightBytes)
		s.Step((height - s.tallest) * heightSteps)
		s.tallest = height
	}
}

// Descend charges a Native for one more level of its own recursion, which it
// must bound. Ascend leaves that level.
func (s *State) Descend() { s.rise(s.height + 2) }

// Ascend undoes Descend.
func (s *State) Ascend() { s.height -= 2 }
