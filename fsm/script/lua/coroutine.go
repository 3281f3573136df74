package lua

import (
	"errors"
	"iter"
	"slices"
	"unsafe"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	coroutineBytes = 4 * tableBytes
	startBytes     = 4 << 10
	startSteps     = 1500
	switchSteps    = 100
)

// errStopped unwinds a coroutine that is still suspended when its run ends.
var errStopped = errors.New("the run has ended")

// Status is what coroutine.status says of a coroutine.
type Status string

// The states of a coroutine. A normal one has resumed another.
const (
	Suspended Status = "suspended"
	Running   Status = "running"
	Normal    Status = "normal"
	Dead      Status = "dead"
)

// Coroutine is a thread of Lua. It runs by iter.Pull, so never beside its State.
type Coroutine struct {
	Status Status

	body   Value
	self   Value
	thread thread
	index  int     // in State.coroutines, once started
	passed []Value // from Resume to Yield, and back
	floor  int     // thread.nested, in the coroutine's own Lua code
	thrown *Error

	next  func() (struct{}, bool)
	yield func(struct{}) bool
	stop  func()
}

// NewCoroutine returns a coroutine that will run a function.
func (s *State) NewCoroutine(body Value) Value {
	s.Alloc(coroutineBytes)
	co := &Coroutine{Status: Suspended, body: body}
	co.self = Value{kind: KindThread, ptr: unsafe.Pointer(co), bits: s.nextSerial()}
	return co.self
}

// RunningCoroutine returns the coroutine that is running, or nil in the main program.
func (s *State) RunningCoroutine() Value {
	if s.running == nil {
		return Nil
	}
	return s.running.self
}

// Resume runs a coroutine until it yields or ends. It returns the values that it
// gave, or false and its error.
func (s *State) Resume(co *Coroutine, args []Value) (results []Value, ok bool) {
	s.Step(switchSteps)
	switch {
	case co.Status != Suspended:
		return []Value{String("cannot resume " + string(co.Status) + " coroutine")}, false
	case s.nested+1 >= maxNested:
		s.Exceeded(nestedOverflow)
		return []Value{String(nestedOverflow)}, false
	case co.next == nil:
		s.start(co)
	}
	resumer, depth := s.running, len(s.resumers)
	s.resumers = append(s.resumers, s.thread)
	if resumer != nil {
		resumer.Status = Normal
	}
	co.Status, co.passed, co.floor, co.thread.nested = Running, args, s.nested+1, s.nested+1
	s.running, s.thread = co, co.thread
	_, suspended := co.next()
	co.Status, co.thread = Suspended, s.thread
	s.running, s.thread = resumer, s.resumers[depth]
	s.resumers = slices.Delete(s.resumers, depth, depth+1)
	if resumer != nil {
		resumer.Status = Running
	}
	if !suspended {
		s.retire(co)
	}
	results, thrown := co.passed, co.thrown
	co.passed, co.thrown = nil, nil // no census looks at these
	if thrown != nil {
		return []Value{thrown.Value}, false
	}
	return results, true
}

// Yield suspends the running coroutine, and returns what it is resumed with.
func (s *State) Yield(values []Value) []Value {
	co := s.running
	if co == nil || s.nested > co.floor {
		s.Fault("attempt to yield across metamethod/C-call boundary")
		return nil
	}
	co.passed = values
	if !co.yield(struct{}{}) {
		panic(errStopped)
	}
	return co.passed
}

func (s *State) start(co *Coroutine) {
	if len(s.coroutines) == limits.ScriptCoroutines {
		s.Abort(ErrCoroutines)
	}
	s.Alloc(startBytes)
	s.Step(startSteps)
	co.index, s.coroutines = len(s.coroutines), append(s.coroutines, co)
	co.next, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if co.Status == Dead {
				_ = recover() // errStopped
			}
		}()
		co.yield = yield
		co.thrown = s.Protect(func() {
			s.PushAll(co.passed...)
			s.call(co.body, 0, nil)
			co.passed = s.stack[:s.top]
		})
	})
}

func (s *State) retire(co *Coroutine) {
	last := s.coroutines[len(s.coroutines)-1]
	s.coroutines[co.index], last.index = last, co.index
	s.coroutines = s.coroutines[:len(s.coroutines)-1]
	co.Status, co.thread = Dead, thread{}
}

func (s *State) stopCoroutines() {
	for _, co := range s.coroutines {
		co.Status = Dead
		co.stop()
	}
}
