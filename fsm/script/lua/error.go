package lua

import "fmt"

const (
	// A panic is slow, and slower for each Go call that it unwinds.
	throwSteps  = 300
	unwindSteps = 20

	nativeSource = "=[C]"
)

// Error is a value that was thrown.
type Error struct {
	Value Value
	// Source and Line tell where: in the running function or, if that is a
	// Native, in its caller. If that is a Native too, Line is -1.
	Source string
	Line   int
}

// Error returns the value as text.
func (e *Error) Error() string { return e.Value.String() }

// Throw raises a value as an error.
func (s *State) Throw(v Value) {
	s.Step(throwSteps)
	thrown := &Error{Value: v, Source: nativeSource, Line: -1}
	for level := range 2 {
		if f := s.luaFrame(level); f != nil {
			thrown.Source, thrown.Line = f.function.code.source, f.line
			break
		}
	}
	s.thrown = thrown
	panic(thrown)
}

// Errorf is for a Native to throw a message, which starts with its caller's position.
func (s *State) Errorf(format string, args ...any) { s.throwAt(1, format, args) }

// Fault throws a message that starts with the position of the running function,
// if that is in Lua.
func (s *State) Fault(format string, args ...any) { s.throwAt(0, format, args) }

func (s *State) throwAt(level int, format string, args []any) {
	message := s.Where(level) + fmt.Sprintf(format, args...)
	s.Alloc(2 * len(message))
	s.Throw(String(message))
}

// Where returns "chunk:line: " for a function in the chain of calls, or "" if
// that is not in Lua. The running function is at level 0, and its caller at 1.
func (s *State) Where(level int) string {
	f := s.luaFrame(level)
	if f == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", chunkLabel(f.function.code.source, runtimeLabelBytes), f.line)
}

func (s *State) luaFrame(level int) *frame {
	i := len(s.frames) - 1
	for ; level > 0 && i >= 0; i-- {
		s.Step(1)
		level -= 1 + s.frames[i].replaced
	}
	if level != 0 || i < 0 || s.frames[i].function.IsNative() {
		return nil
	}
	return &s.frames[i]
}

// Protect calls body, and returns the error that it throws, if any. What body
// has pushed by then is dropped.
func (s *State) Protect(body func()) (thrown *Error) {
	base, top, frames, nested, height := s.base, s.top, len(s.frames), s.nested, s.height
	pinned := len(s.pinned)
	defer func() {
		if s.thrown == nil {
			return // an abort, or a bug, goes on up
		}
		_ = recover()
		thrown, s.thrown = s.thrown, nil
		s.left.Steps -= int64((s.height - height) * unwindSteps)
		s.base, s.top, s.frames, s.nested, s.height = base, top, s.frames[:frames], nested, height
		for len(s.pinned) > pinned {
			s.unpin()
		}
	}()
	body()
	return nil
}

// origin says where a value came from, for errors: from a local, a global, a
// field, an upvalue or a method of some name.
type origin struct{ kind, name string }

func (s *State) typeFault(v Value, action string, from *origin) {
	if from == nil {
		s.Fault("attempt to %s a %s value", action, v.kind)
		return
	}
	s.Fault("attempt to %s %s '%s' (a %s value)", action, from.kind, CString(from.name), v.kind)
}
