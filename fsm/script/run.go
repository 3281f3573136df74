package script

import (
	"errors"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

var fullBudget = lua.Budget{Steps: limits.ScriptInstructions, Bytes: limits.ScriptBytes}

// Host is the store, as a script sees it. It must answer alike on every replica.
type Host interface {
	// Call runs a command and writes its reply. It charges the meter for the work
	// that the sizes of the request and the reply do not show.
	Call(args []string, reply *resp.Writer, meter Meter)
	// Permits reports whether the caller may run a command, or why that is no
	// proper question.
	Permits(args []string) (bool, error)
	// Log takes a message of redis.log, whose level is from 0 for debugging to 3
	// for a warning.
	Log(level int, message string)
}

// Meter counts a run's work. Its methods do not return once the budget is spent.
type Meter interface {
	// Step charges for n steps, each of a few nanoseconds.
	Step(n int)
	// Alloc charges for n bytes of new memory.
	Alloc(n int)
}

// Invocation is one run of a script or a function.
type Invocation struct {
	Host       Host
	Keys, Args []string
	// Seed starts math.random.
	Seed uint32
	// Reply gets the result. If there is an error, it may hold a part of one.
	Reply *resp.Writer
}

// Run runs the script.
func (script *Script) Run(in Invocation) error {
	return in.run(script.SHA, func(b *sandbox, keys, args lua.Value) lua.Value {
		b.state.Globals = b.scriptGlobals
		b.setArguments(keys, args)
		return b.state.Call(b.state.Load(script.chunk))
	})
}

func (in Invocation) run(name string, body func(b *sandbox, keys, args lua.Value) lua.Value) error {
	b := takeSandbox(in.Host, in.Seed)
	s := &b.state
	var failure error
	aborted := s.Run(fullBudget, func() {
		var result lua.Value
		if thrown := s.Protect(func() { result = body(b, listOf(s, in.Keys), listOf(s, in.Args)) }); thrown != nil {
			failure = refusef("%s script: %s, on %s:%d.", thrownText(s, thrown), name, lua.CString(thrown.Source), thrown.Line)
		} else if in.Reply != nil { // converting runs no Lua, so it changes nothing
			replier{s, in.Reply, b.replies.Protocol}.value(result, 0)
		}
	})
	b.release()
	if aborted != nil {
		return refusef("ERR %s, and was stopped. Its earlier writes stay. script: %s", abortText(aborted), name)
	}
	return failure
}

func listOf(s *lua.State, texts []string) lua.Value {
	list := s.NewTable(len(texts), 0)
	for i, text := range texts {
		s.SetItem(list, i+1, lua.String(text))
	}
	return list.Value()
}

// thrownText returns the error reply for what a script threw.
func thrownText(s *lua.State, thrown *lua.Error) string {
	t := thrown.Value.Table()
	if t == nil {
		return "ERR " + lua.CString(thrown.Value.String())
	}
	if text, ok := s.ToText(s.RawGet(t, keyErr)); ok {
		return lua.CString(text)
	}
	return "ERR unknown error"
}

func abortText(reason error) error {
	switch {
	case errors.Is(reason, lua.ErrSteps):
		return refusef("the script exceeded the limit of %d million instructions", limits.ScriptInstructions/1_000_000)
	case errors.Is(reason, lua.ErrBytes):
		return refusef("the script exceeded the limit of %d MiB allocated", limits.ScriptBytes/limits.MiB)
	case errors.Is(reason, lua.ErrCoroutines):
		return refusef("the script exceeded the limit of %d coroutines at once", limits.ScriptCoroutines)
	}
	return reason
}
