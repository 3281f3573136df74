package script

import (
	"errors"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// Budget is what a run may spend.
type Budget = lua.Budget

// FixedBudget is for loading libraries, and at level 1 for every run.
var FixedBudget = Budget{Steps: limits.FixedScriptInstructions, Bytes: limits.FixedScriptBytes}

// Host is the store, as a script sees it. It must answer alike on every replica.
type Host interface {
	// Call runs a command and writes its reply. It charges the meter for the work
	// that the sizes of the request and the reply do not show.
	Call(args []string, reply *resp.Writer, meter Meter)
	// Permits reports whether the caller may run a command, and returns an error if the command is unknown
	// or has the wrong arity.
	Permits(args []string) (bool, error)
	// Log takes a message of redis.log, whose level is from 0 for debugging to 3
	// for a warning.
	Log(level int, message string)
	// Undo takes back all that the commands have done, if the host CanUndo. It is called
	// when a limit has ended the run.
	Undo()
	CanUndo() bool
	// Spent is told how many steps the run has taken, however it ends.
	Spent(steps int64)
}

// Meter counts a run's work. Its methods do not return once the budget is spent.
type Meter interface {
	// Step charges for n steps, each of a few nanoseconds.
	Step(n int)
	// Keep charges for n bytes of new memory, which stay until the run ends.
	Keep(n int)
	// Exceeded notes that the reply is this error, and that a limit is its cause.
	Exceeded(message string)
}

// Invocation is one run of a script or a function.
type Invocation struct {
	Host       Host
	Keys, Args []string
	Budget     Budget
	// Seed starts math.random.
	Seed uint32
	// IsRedis8 gives the script what Redis has added since 7.2.
	IsRedis8 bool
	// Reply gets the result. If there is an error, it may hold a part of one.
	Reply *resp.Writer
}

// Run runs the script.
func (script *Script) Run(in Invocation) error {
	return in.run(script.SHA, func(b *sandbox, keys, args lua.Value) lua.Value {
		b.state.Globals = b.scriptGlobals
		b.setArguments(&b.state, keys, args)
		return b.state.Call(b.state.Load(script.chunk))
	})
}

func (in Invocation) run(name string, body func(b *sandbox, keys, args lua.Value) lua.Value) error {
	b := takeSandbox(in.Host, in.Seed, in.IsRedis8)
	s, canUndo := &b.state, in.Host.CanUndo()
	var failure error
	aborted := s.Run(in.Budget, func() {
		defer func() { in.Host.Spent(s.Spent()) }()
		var result lua.Value
		if thrown := s.Protect(func() { result = body(b, listOf(s, in.Keys), listOf(s, in.Args)) }); thrown != nil {
			text := thrownText(s, thrown)
			failure = refusef("%s script: %s, on %s:%d.", text, name, lua.CString(thrown.Source), thrown.Line)
			if canUndo && s.IsExceeded(text) {
				in.Host.Undo()
			}
		} else if in.Reply != nil || canUndo {
			// Converting the result can exhaust the budget and so undo the run. So every replica does it, even one
			// that answers nobody.
			s.Push(result)
			replier{s, in.Reply, b.replies.Protocol}.value(result, 0)
		}
	})
	b.release()
	if aborted == nil {
		return failure
	}
	outcome := "Its earlier writes stay"
	if canUndo {
		in.Host.Undo()
		outcome = "It has changed nothing"
	}
	return refusef("ERR %s, and was stopped. %s. script: %s", abortText(aborted, in.Budget), outcome, name)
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

func abortText(reason error, budget Budget) error {
	switch {
	case errors.Is(reason, lua.ErrSteps):
		return refusef("the script exceeded the limit of %d million instructions", budget.Steps/1_000_000)
	case errors.Is(reason, lua.ErrBytes) && budget.Reclaims:
		return refusef("the script exceeded the limit of %d MiB of memory", budget.Bytes/limits.MiB)
	case errors.Is(reason, lua.ErrBytes):
		return refusef("the script exceeded the limit of %d MiB allocated", budget.Bytes/limits.MiB)
	case errors.Is(reason, lua.ErrCoroutines):
		return refusef("the script exceeded the limit of %d coroutines at once", limits.ScriptCoroutines)
	}
	return reason
}
