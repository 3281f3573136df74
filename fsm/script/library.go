package script

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Library is the source of some functions, and what it registers. It never changes.
type Library struct {
	Name      string
	Source    string
	Functions []Function

	sha string
}

// Function is one that FCALL can run.
type Function struct {
	Name           string
	Description    string
	HasDescription bool
	Flags          Flags
}

const nameRule = "names can only contain letters, numbers, or underscores(_) and must be at least one character long"

func isName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// libraryHeader reads a library's "#!lua name=x" line.
func libraryHeader(source string) (name, code string, err error) {
	if !strings.HasPrefix(source, shebang) {
		return "", "", refusal("ERR Missing library metadata")
	}
	words, code, ok := cutShebang(source)
	if !ok {
		return "", "", refusal("ERR Invalid library metadata")
	}
	const prefix = "name="
	for i, word := range words[1:] {
		if !strings.EqualFold(word[:min(len(word), len(prefix))], prefix) {
			return "", "", refusef("ERR Invalid metadata value given: %s", word)
		} else if i > 0 {
			return "", "", refusal("ERR Invalid metadata value, name argument was given multiple times")
		}
		name = word[len(prefix):]
	}
	switch engine := words[0][len(shebang):]; {
	case len(words) == 1:
		return "", "", refusal("ERR Library name was not given")
	case !isName(name):
		return "", "", refusal("ERR Library " + nameRule)
	case !strings.EqualFold(engine, "lua"):
		return "", "", refusef("ERR Engine '%s' not found", engine)
	}
	return name, code, nil
}

var compiledLibraries cache[*lua.Chunk]

func (l *Library) compile() (*lua.Chunk, error) {
	return compiledLibraries.get(l.sha, l.Source, func(_, source string) (*lua.Chunk, error) {
		_, code, _ := cutShebang(source)
		chunk, err := lua.Compile(code, "@user_function")
		if err != nil {
			return nil, refusef("ERR Error compiling function: %v", err)
		}
		return chunk, nil
	})
}

// ReadLibraries runs each source to learn what it registers. They share one budget.
func ReadLibraries(sources ...string) ([]*Library, error) {
	total := 0
	for _, source := range sources {
		total += len(source) + entryBytes
	}
	if total > limits.LibrariesBytes {
		return nil, ErrLibrariesFull
	}
	var libraries []*Library
	var failure error
	b := takeSandbox(nil, 0, false)
	aborted := b.state.Run(FixedBudget, func() {
		for i := 0; i < len(sources) && failure == nil; i++ {
			libraries = append(libraries, &Library{Source: strings.Clone(sources[i]), sha: SHA(sources[i])})
			failure = b.read(libraries[i])
		}
	})
	b.release()
	if aborted != nil {
		return nil, refusef("ERR Error registering functions: %s", abortText(aborted, FixedBudget))
	}
	return libraries, failure
}

func (b *sandbox) read(l *Library) (err error) {
	if l.Name, _, err = libraryHeader(l.Source); err != nil {
		return err
	}
	chunk, err := l.compile()
	if err != nil {
		return err
	}
	if thrown := b.state.Protect(func() { b.registerAll(chunk) }); thrown != nil {
		return refusef("ERR Error registering functions: %s", thrownText(&b.state, thrown))
	}
	if len(b.registered) == 0 {
		return refusal("ERR No functions registered")
	}
	for _, r := range b.registered {
		l.Functions = append(l.Functions, r.Function)
	}
	return nil
}

// Run runs one of the library's functions. The library's own code runs again
// first: variables kept from call to call would be state that no snapshot holds.
func (l *Library) Run(f Function, in Invocation) error {
	chunk, err := l.compile()
	if err != nil {
		return err
	}
	return in.run(f.Name, func(b *sandbox, keys, args lua.Value) lua.Value {
		b.host = nil // so that redis.log is silent while the library loads again
		b.registerAll(chunk)
		b.host, b.state.Globals = in.Host, b.functionGlobals
		i := slices.IndexFunc(b.registered, func(r registration) bool { return r.Name == f.Name })
		if i < 0 {
			throw(&b.state, "ERR the library did not register the function this time")
		}
		callback := b.registered[i].callback
		b.registered = nil // no census looks there
		return b.state.Call(callback, keys, args)
	})
}

// LibraryName returns the name that a library's first line gives it.
func LibraryName(source string) (string, error) {
	name, _, err := libraryHeader(source)
	return name, err
}
