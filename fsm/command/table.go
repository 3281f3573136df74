package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

const (
	// longestName is more than the length of any command's name.
	longestName = 48
	// quotedBytes bounds how much of a request an error repeats.
	quotedBytes = 128
)

// builtin gathers the families as their files are initialised.
var builtin []Spec

func register(group string, specs []Spec) { builtin = append(builtin, Family(group, specs)...) }

// Table finds the commands of one level by name.
type Table struct {
	level  level.Level
	byName map[string]*Spec
	sorted []*Spec
	// later has the level of each command that is yet to come.
	later map[string]level.Level
}

// NewTable returns a table of the commands that the state machine runs at the
// latest level, and of any extra rows.
func NewTable(extra ...Spec) *Table { return newTable(level.Latest, slices.Concat(builtin, extra)) }

// TableAt returns the commands that the state machine runs at a level. It finds every
// name there, also for scripts, transactions, guards and the rights of users.
func TableAt(l level.Level) *Table { return tables()[min(l, level.Latest)] }

var tables = sync.OnceValue(func() (all [level.Latest + 1]*Table) {
	for l := level.First; l <= level.Latest; l++ {
		all[l] = newTable(l, slices.Clone(builtin))
	}
	return all
})

func newTable(l level.Level, specs []Spec) *Table {
	slices.SortFunc(specs, func(a, b Spec) int { return cmp.Compare(a.Name, b.Name) })
	t := &Table{level: l, byName: make(map[string]*Spec, len(specs)), later: map[string]level.Level{}}
	for i := range specs {
		spec := &specs[i]
		parent, _, isSub := strings.Cut(spec.Name, "|")
		if isSub && t.byName[parent] != nil {
			spec.Since = max(spec.Since, t.byName[parent].Since)
		}
		if since := max(spec.Since, t.later[parent]); since > l {
			t.later[spec.Name] = since
			continue
		}
		if t.byName[spec.Name] != nil {
			panic("command: " + spec.Name + " is declared twice")
		}
		t.byName[spec.Name] = spec
		if isSub {
			spec.parent = t.byName[parent]
			spec.parent.Subcommands = append(spec.parent.Subcommands, spec)
		} else if !spec.Has(Internal) {
			t.sorted = append(t.sorted, spec)
		}
	}
	for _, spec := range t.Rows() {
		spec.categoryNames = spec.Categories().Names()
	}
	return t
}

// All returns the commands, but not their subcommands, in order of name.
func (t *Table) All() []*Spec { return t.sorted }

// Rows returns the commands in order of name, each followed by its subcommands.
func (t *Table) Rows() (rows []*Spec) {
	for _, spec := range t.sorted {
		rows = append(append(rows, spec), spec.Subcommands...)
	}
	return rows
}

// Named returns the row with a name, in any letter case, or nil.
func (t *Table) Named(name string) *Spec { return t.find("", name) }

// Lookup returns the row for a request, or the error that the request deserves
// on its face. With an error of arity the row is returned too.
func (t *Table) Lookup(args []string) (*Spec, Error) { return t.lookup(args, Internal) }

// LookupLogged is Lookup for what a node has sent, which may be Internal.
func (t *Table) LookupLogged(args []string) (*Spec, Error) { return t.lookup(args, 0) }

func (t *Table) lookup(args []string, hidden Flags) (*Spec, Error) {
	spec := t.find("", args[0])
	if spec == nil || spec.Has(hidden) || strings.Contains(spec.Name, "|") {
		return nil, cmp.Or(t.notYet("command", args[0]), unknownCommand(args))
	}
	if len(spec.Subcommands) > 0 && len(args) > 1 {
		parent := spec
		if spec = t.find(parent.Name+"|", args[1]); spec == nil {
			unknown := Errorf("ERR unknown subcommand '%s'. Try %s HELP.", clip(args[1], quotedBytes), parent.Title())
			return nil, cmp.Or(t.notYet("subcommand", parent.Name+"|"+clip(args[1], longestName)), unknown)
		}
	}
	if !spec.Accepts(len(args)) {
		return spec, WrongArity(spec.Name)
	}
	return spec, ""
}

func (t *Table) find(prefix, name string) *Spec {
	if len(prefix)+len(name) > longestName {
		return nil
	}
	lower := append(make([]byte, 0, longestName), prefix...)
	for i := range len(name) {
		b := name[i]
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		lower = append(lower, b)
	}
	return t.byName[string(lower)]
}

// notYet returns the error for a name of a later level, and nothing for any other. It
// begins as that for an unknown name does, on which clients fall back to older commands.
func (t *Table) notYet(kind, name string) Error {
	since, isLater := t.later[strings.ToLower(clip(name, longestName))]
	if !isLater {
		return ""
	}
	return Errorf("ERR unknown %s '%s': it needs level %d, and the cluster is at level %d", kind, name, since, t.level)
}

func unknownCommand(args []string) Error {
	var quoted strings.Builder
	for _, arg := range args[1:] {
		if quoted.Len() >= quotedBytes {
			break
		}
		fmt.Fprintf(&quoted, "'%s' ", clip(arg, quotedBytes-quoted.Len()))
	}
	return Errorf("ERR unknown command '%s', with args beginning with: %s", clip(args[0], quotedBytes), quoted.String())
}

func clip(s string, n int) string { return s[:min(len(s), n)] }
