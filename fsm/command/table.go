package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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

// Table finds commands by name.
type Table struct {
	byName map[string]*Spec
	sorted []*Spec
}

// NewTable returns a table of the commands that the state machine runs, and of
// any extra rows.
func NewTable(extra ...Spec) *Table {
	specs := slices.Concat(builtin, extra)
	slices.SortFunc(specs, func(a, b Spec) int { return cmp.Compare(a.Name, b.Name) })
	t := &Table{byName: make(map[string]*Spec, len(specs))}
	for i := range specs {
		spec := &specs[i]
		if t.byName[spec.Name] != nil {
			panic("command: " + spec.Name + " is declared twice")
		}
		t.byName[spec.Name] = spec
		if parent, _, isSub := strings.Cut(spec.Name, "|"); isSub {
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
		return nil, unknownCommand(args)
	}
	if len(spec.Subcommands) > 0 && len(args) > 1 {
		parent := spec
		if spec = t.find(parent.Name+"|", args[1]); spec == nil {
			return nil, Errorf("ERR unknown subcommand '%s'. Try %s HELP.", clip(args[1], quotedBytes), parent.Title())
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
