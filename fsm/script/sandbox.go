package script

import (
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/fsm/script/codec"
	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/fsm/script/stdlib"
	"github.com/latchkey-kv/latchkey/resp"
)

var (
	keyKeys = lua.Key("KEYS")
	keyArgv = lua.Key("ARGV")
)

// sandbox is all that a script can see. Its tables are frozen and alike in every
// sandbox, and the rest is reset for each run.
type sandbox struct {
	state lua.State
	// isRedis8 is the Invocation's that it serves.
	isRedis8 bool
	// builder changes the frozen tables between runs, at no run's expense.
	builder *lua.State
	// The globals of a script, of a function, and of a library while it registers.
	scriptGlobals, functionGlobals, libraryGlobals *lua.Table

	random stdlib.Random
	json   codec.JSON

	host       Host
	replies    resp.Writer // in the protocol that redis.setresp has chosen
	registered []registration
}

var idleSandboxes = map[bool]*sync.Pool{
	false: {New: func() any { return newSandbox(false) }},
	true:  {New: func() any { return newSandbox(true) }},
}

func newSandbox(isRedis8 bool) *sandbox {
	s := lua.NewBuilder()
	b := &sandbox{builder: s, isRedis8: isRedis8, json: codec.JSON{MarksArrays: isRedis8}}
	library := func(name string, entries ...[]lua.Entry) lua.Entry {
		return lua.Entry{Name: name, Value: s.NewLibrary(slices.Concat(entries...)).Value()}
	}
	strings := library("string", stdlib.String())
	common := append(stdlib.Base(s),
		strings,
		library("table", stdlib.Table()),
		library("math", stdlib.Math(&b.random)),
		library("coroutine", stdlib.Coroutine()),
		library("cjson", b.json.Library()),
		library("cmsgpack", codec.MessagePack()),
		library("struct", codec.Struct()),
		library("bit", codec.Bit()),
		lua.Entry{Name: "_G", Value: lua.False},
	)
	version := redis72
	if isRedis8 {
		version = redis74
		common = slices.Insert(common, len(common)-1, library("os", []lua.Entry{{Name: "clock", Run: clock}}))
	}
	b.state.StringMeta = s.NewLibrary([]lua.Entry{{Name: "__index", Value: strings.Value}})
	b.scriptGlobals = newGlobals(s, append(slices.Clone(common),
		library("redis", b.basicAPI(version), b.commandAPI(), legacyAPI()),
		lua.Entry{Name: "KEYS", Value: lua.False},
		lua.Entry{Name: "ARGV", Value: lua.False},
	))
	b.functionGlobals = newGlobals(s, append(common, library("redis", b.basicAPI(version), b.commandAPI())))
	// A library registers again at each call, and must register the same at every level.
	registering := strict(s, s.NewLibrary(append(b.basicAPI(redis72), lua.Entry{Name: "register_function", Run: b.register})))
	b.libraryGlobals = strict(s, s.NewLibrary([]lua.Entry{{Name: "redis", Value: registering.Value()}}))
	return b
}

func newGlobals(s *lua.State, entries []lua.Entry) *lua.Table {
	globals := strict(s, s.NewLibrary(entries))
	setFrozen(s, globals, lua.Key("_G"), globals.Value())
	return globals
}

// strict makes it an error to read a name that a table does not have.
func strict(s *lua.State, t *lua.Table) *lua.Table {
	t.Meta = s.NewLibrary([]lua.Entry{{Name: "__index", Run: func(s *lua.State) {
		name, ok := s.ToText(s.Arg(2))
		if !ok {
			s.Errorf("Second argument to luaProtectedTableError must be a string or number")
		}
		s.Errorf("Script attempted to access nonexistent global variable '%s'", lua.CString(name))
	}}})
	return t
}

// setFrozen changes a field that a frozen table has already, so its layout stays.
func setFrozen(s *lua.State, t *lua.Table, key, value lua.Value) {
	t.Frozen = false
	defer func() { t.Frozen = true }()
	s.RawSet(t, key, value)
}

func takeSandbox(host Host, seed uint32, isRedis8 bool) *sandbox {
	b := idleSandboxes[isRedis8].Get().(*sandbox)
	b.host, b.replies.Protocol = host, resp.RESP2
	b.random.Seed(seed)
	b.json.Reset()
	return b
}

// release lets go of all that the run has made. A sandbox whose run has met a bug
// is not released.
func (b *sandbox) release() {
	const keptReplyBytes = 64 << 10
	if cap(b.replies.Bytes()) > keptReplyBytes {
		b.replies = resp.Writer{}
	}
	b.host, b.registered = nil, nil
	b.state.Globals = nil // a census may come before the next run has chosen its own
	b.setArguments(b.builder, lua.False, lua.False)
	idleSandboxes[b.isRedis8].Put(b)
}

func (b *sandbox) setArguments(s *lua.State, keys, args lua.Value) {
	setFrozen(s, b.scriptGlobals, keyKeys, keys)
	setFrozen(s, b.scriptGlobals, keyArgv, args)
}
