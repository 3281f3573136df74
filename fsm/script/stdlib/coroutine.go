package stdlib

import "github.com/latchkey-kv/latchkey/fsm/script/lua"

// Coroutine returns the coroutine library.
func Coroutine() []lua.Entry {
	return []lua.Entry{
		{Name: "create", Run: func(s *lua.State) { s.Push(newCoroutine(s)) }},
		{Name: "resume", Run: resume},
		{Name: "running", Run: func(s *lua.State) { s.Push(s.RunningCoroutine()) }},
		{Name: "status", Run: func(s *lua.State) { s.Push(lua.String(string(coroutineArg(s).Status))) }},
		{Name: "wrap", Run: wrap},
		{Name: "yield", Run: func(s *lua.State) { s.PushAll(s.Yield(s.Args())...) }},
	}
}

func newCoroutine(s *lua.State) lua.Value {
	body := s.Arg(1).Function()
	s.CheckArg(body != nil && !body.IsNative(), 1, "Lua function expected")
	return s.NewCoroutine(s.Arg(1))
}

func coroutineArg(s *lua.State) *lua.Coroutine {
	co := s.Arg(1).Coroutine()
	s.CheckArg(co != nil, 1, "coroutine expected")
	return co
}

func resume(s *lua.State) {
	co := coroutineArg(s)
	results, ok := s.Resume(co, s.Args()[1:])
	s.Push(lua.Bool(ok))
	s.PushAll(results...)
}

func wrap(s *lua.State) {
	co := newCoroutine(s)
	s.Push(s.NewFunction(func(s *lua.State) {
		results, ok := s.Resume(co.Coroutine(), s.Args())
		if !ok {
			throwFrom(s, 1, results[0])
		}
		s.PushAll(results...)
	}, co))
}
