package script

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// registration is a Function in the run that has registered it.
type registration struct {
	Function
	callback lua.Value
}

// registerAll runs a library's own code.
func (b *sandbox) registerAll(chunk *lua.Chunk) {
	b.state.Globals, b.registered = b.libraryGlobals, nil
	b.state.Call(b.state.Load(chunk))
}

// register is redis.register_function.
func (b *sandbox) register(s *lua.State) {
	const registrationBytes = 256
	var r registration
	switch {
	case s.Globals != b.libraryGlobals:
		throw(s, "ERR redis.register_function can only be called on FUNCTION LOAD command")
	case len(s.Args()) == 1:
		r = namedRegistration(s)
	case len(s.Args()) == 2:
		r.Name = textOr(s, s.Arg(1), "ERR first argument to redis.register_function must be a string")
		if r.callback = s.Arg(2); r.callback.Kind() != lua.KindFunction {
			throw(s, "ERR second argument to redis.register_function must be a function")
		}
	default:
		throw(s, "ERR wrong number of arguments to redis.register_function")
	}
	s.Alloc(registrationBytes)
	if !isName(r.Name) {
		throw(s, "ERR Library "+nameRule)
	}
	for _, other := range b.registered {
		s.Step(1)
		if s.RawEqual(lua.String(other.Name), lua.String(r.Name)) {
			throw(s, "ERR Function already exists in the library")
		}
	}
	b.registered = append(b.registered, r)
}

// textOr returns a copy of a string or a number, and else throws an error.
func textOr(s *lua.State, v lua.Value, problem string) string {
	text, ok := s.ToText(v)
	if !ok {
		throw(s, problem)
	}
	s.Alloc(len(text))
	s.Step(len(text))
	return strings.Clone(text)
}

func namedRegistration(s *lua.State) (r registration) {
	fields, hasName := s.Arg(1).Table(), false
	if fields == nil {
		throw(s, "ERR calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	for key, v := range s.Pairs(fields) {
		switch strings.ToLower(textOr(s, key, "ERR named argument key given to redis.register_function is not a string")) {
		case "function_name":
			r.Name, hasName = textOr(s, v, "ERR function_name argument given to redis.register_function must be a string"), true
		case "description":
			r.Description, r.HasDescription = textOr(s, v, "ERR description argument given to redis.register_function must be a string"), true
		case "callback":
			r.callback = v
			if v.Kind() != lua.KindFunction {
				throw(s, "ERR callback argument given to redis.register_function must be a function")
			}
		case "flags":
			r.Flags = flagList(s, v.Table())
		default:
			throw(s, "ERR unknown argument given to redis.register_function")
		}
	}
	if !hasName {
		throw(s, "ERR redis.register_function must get a function name argument")
	} else if r.callback.IsNil() {
		throw(s, "ERR redis.register_function must get a callback argument")
	}
	return r
}

func flagList(s *lua.State, list *lua.Table) (flags Flags) {
	const unknown = "ERR unknown flag given"
	if list == nil {
		throw(s, "ERR flags argument to redis.register_function must be a table representing function flags")
	}
	for i := 1; !s.Item(list, i).IsNil(); i++ {
		flag, ok := flagNamed(strings.ToLower(textOr(s, s.Item(list, i), unknown)))
		if !ok {
			throw(s, unknown)
		}
		flags |= flag
	}
	return flags
}
