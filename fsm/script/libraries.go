package script

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// ErrLibrariesFull refuses libraries that are past their limit.
var ErrLibrariesFull = refusef("ERR the libraries would exceed the limit of %d MiB: delete some first", limits.LibrariesBytes/limits.MiB)

// Libraries is the libraries that are loaded.
type Libraries struct {
	byName *datastructs.Dict[*Library]
	// functions is by name in lower case, since FCALL ignores letter case.
	functions *datastructs.Dict[member]
	bytes     int
}

type member struct {
	library *Library
	index   int
}

// NewLibraries returns an empty Libraries.
func NewLibraries(seed datastructs.Seed) *Libraries {
	return &Libraries{byName: datastructs.NewDict[*Library](seed), functions: datastructs.NewDict[member](seed)}
}

// Clone returns an independent copy, in constant time.
func (ls *Libraries) Clone() *Libraries {
	return &Libraries{byName: ls.byName.Clone(), functions: ls.functions.Clone(), bytes: ls.bytes}
}

// Len returns the number of libraries, and of their functions.
func (ls *Libraries) Len() (libraries, functions int) { return ls.byName.Len(), ls.functions.Len() }

// All returns the libraries in order of name.
func (ls *Libraries) All() (all []*Library) {
	for entry := range ls.byName.All() {
		all = append(all, entry.Value)
	}
	slices.SortFunc(all, func(a, b *Library) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// Find returns the function that has a name and its library, which is nil if there is none.
func (ls *Libraries) Find(name string) (*Library, Function) {
	entry, found := ls.functions.Get(strings.ToLower(name))
	if !found || !isName(name) {
		return nil, Function{}
	}
	return entry.Value.library, entry.Value.library.Functions[entry.Value.index]
}

// Has reports whether a library has a name.
func (ls *Libraries) Has(name string) bool {
	_, found := ls.byName.Get(name)
	return found
}

// With returns a copy in which more libraries replace those of the same names.
func (ls *Libraries) With(more []*Library) (*Libraries, error) {
	next := ls.Clone()
	for _, l := range more {
		next.Delete(l.Name)
	}
	for _, l := range more {
		if next.bytes+l.bytes() > limits.LibrariesBytes {
			return nil, ErrLibrariesFull
		}
		if err := next.add(l); err != nil {
			return nil, err
		}
	}
	return next, nil
}

func (ls *Libraries) add(l *Library) error {
	if _, _, taken := ls.byName.Put(l.Name, "", l); taken {
		return refusef("ERR Library '%s' already exists", l.Name)
	}
	for i, f := range l.Functions {
		if _, _, taken := ls.functions.Put(strings.ToLower(f.Name), "", member{l, i}); taken {
			return refusef("ERR Function %s already exists", f.Name)
		}
	}
	ls.bytes += l.bytes()
	return nil
}

// Delete removes a library, and reports whether it was there.
func (ls *Libraries) Delete(name string) bool {
	entry, found := ls.byName.Delete(name)
	if found {
		for _, f := range entry.Value.Functions {
			ls.functions.Delete(strings.ToLower(f.Name))
		}
		ls.bytes -= entry.Value.bytes()
	}
	return found
}

func (l *Library) bytes() int {
	n := len(l.Source) + entryBytes
	for _, f := range l.Functions {
		n += len(f.Name) + len(f.Description) + entryBytes
	}
	return n
}

// Encode writes each library with what it has registered, so that reading it
// back runs no Lua.
func (ls *Libraries) Encode(e *wire.Encoder) {
	e.Count(ls.byName.Len())
	for _, l := range ls.All() {
		e.Text(l.Name)
		e.Text(l.Source)
		e.Count(len(l.Functions))
		for _, f := range l.Functions {
			e.Text(f.Name)
			e.Text(f.Description)
			e.Bool(f.HasDescription)
			e.Uint(uint64(f.Flags))
		}
	}
}

// DecodeLibraries reads what Encode wrote.
func DecodeLibraries(d *wire.Decoder, seed datastructs.Seed) *Libraries {
	ls := NewLibraries(seed)
	text := func() string { return strings.Clone(d.Text()) }
	for range d.Items() {
		l := &Library{Name: text(), Source: text()}
		l.sha = SHA(l.Source)
		for range d.Items() {
			l.Functions = append(l.Functions, Function{Name: text(), Description: text(), HasDescription: d.Bool(), Flags: Flags(d.Below(1 << len(flagNames)))})
		}
		if err := ls.add(l); err != nil {
			d.Failf("%v", err)
		}
	}
	return ls
}
