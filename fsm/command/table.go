package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

const (
	// longestName is more than the length of any command's name.
	longestName = 48
	// initials is a number by which a letter's two cases leave the same remainder.
	initials = 'a' - 'A'
	// quotedBytes bounds how much of a request an error repeats.
	quotedBytes = 128
)

// Table finds the commands of one level by name.
type Table struct {
	level level.Level
	// alike has the rows by the length and the first letter of their names. A search
	// there takes a quarter of the time that a map would.
	alike  [longestName + 1][initials][]*Spec
	sorted []*Spec
	// later has the level of each command that is yet to come.
	later map[string]level.Level
}

// NewTable returns a table of those rows that a level has. It keeps specs, and changes them.
func NewTable(l level.Level, specs []Spec) *Table {
	slices.SortFunc(specs, func(a, b Spec) int { return cmp.Compare(a.Name, b.Name) })
	t := &Table{level: l, later: map[string]level.Level{}}
	for i := range specs {
		spec := &specs[i]
		parent, _, isSub := strings.Cut(spec.Name, "|")
		if isSub && t.Named(parent) != nil {
			spec.Since = max(spec.Since, t.Named(parent).Since)
		}
		if since := max(spec.Since, t.later[parent]); since > l {
			t.later[spec.Name] = since
			continue
		}
		if t.Named(spec.Name) != nil {
			panic("command: " + spec.Name + " is declared twice")
		}
		alike := t.alikeOf(spec.Name)
		*alike = append(*alike, spec)
		if spec.GuardedAt > 0 {
			spec.Keys.Find = func(args []string) []int { return t.guardedKeys(spec, args) }
		}
		if isSub {
			spec.Parent = t.Named(parent)
			spec.Parent.Subcommands = append(spec.Parent.Subcommands, spec)
		} else if !spec.Has(Internal) {
			t.sorted = append(t.sorted, spec)
		}
	}
	for _, spec := range t.Rows() {
		first, others := spec.KeyUses(nil)
		spec.categoryNames, spec.hasSources = spec.Categories().Names(), first == UseRead || others == UseRead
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
func (t *Table) Named(name string) *Spec {
	if name == "" || len(name) > longestName {
		return nil
	}
	for _, spec := range *t.alikeOf(name) {
		if isInLowerCase(spec.Name, name) {
			return spec
		}
	}
	return nil
}

func (t *Table) alikeOf(name string) *[]*Spec { return &t.alike[len(name)][name[0]%initials] }

// isInLowerCase reports whether lower is name with its ASCII letters in lower case. They must be equally long.
func isInLowerCase(lower, name string) bool {
	for i := range len(name) {
		b := name[i]
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		if b != lower[i] {
			return false
		}
	}
	return true
}

// Lookup returns the row for a request, or the error for an unknown name or a wrong arity. With an
// error of arity the row is returned too.
func (t *Table) Lookup(args []string) (*Spec, Error) { return t.lookup(args, Internal) }

// LookupLogged is Lookup for what a node has sent, which may be Internal.
func (t *Table) LookupLogged(args []string) (*Spec, Error) { return t.lookup(args, 0) }

func (t *Table) lookup(args []string, hidden Flags) (*Spec, Error) {
	spec := t.Named(args[0])
	if spec == nil || spec.Has(hidden) || spec.Parent != nil {
		return nil, cmp.Or(t.notYet("command", args[0]), t.unknownCommand(args))
	}
	if len(spec.Subcommands) > 0 && len(args) > 1 {
		parent := spec
		if spec = t.Named(parent.Name + "|" + clip(args[1], longestName)); spec == nil {
			unknown := Errorf("ERR unknown subcommand '%s'. Try %s HELP.", t.UpToNUL(Clip(args[1])), parent.Title())
			return nil, cmp.Or(t.notYet("subcommand", parent.Name+"|"+clip(args[1], longestName)), unknown)
		}
	}
	if !spec.Accepts(len(args)) {
		return spec, WrongArity(spec.Name)
	}
	return spec, ""
}

// Guarded returns the command that a request guards, or nil if it guards none that is well formed.
// A guard cannot run another guard.
func (t *Table) Guarded(guard *Spec, args []string) (*Spec, []string) {
	if guard.GuardedAt == 0 {
		return nil, nil
	}
	spec, err := t.Lookup(args[guard.GuardedAt:])
	if err != "" || spec.GuardedAt > 0 {
		return nil, nil
	}
	return spec, args[guard.GuardedAt:]
}

func (t *Table) guardedKeys(guard *Spec, args []string) (positions []int) {
	if spec, args := t.Guarded(guard, args); spec != nil && spec.Run != nil { // else only the server knows it
		for _, position := range spec.Keys.Positions(args) {
			positions = append(positions, guard.GuardedAt+position)
		}
	}
	return positions
}

// notYet returns the error for a name of a later level, and nothing for any other. It begins like the
// error for an unknown name, since that makes clients fall back to older commands.
func (t *Table) notYet(kind, name string) Error {
	since, isLater := t.later[strings.ToLower(clip(name, longestName))]
	if !isLater {
		return ""
	}
	return Errorf("ERR unknown %s '%s': it needs level %d, and the cluster is at level %d", kind, name, since, t.level)
}

func (t *Table) unknownCommand(args []string) Error {
	if err := leftOutError(args[0]); err != "" && t.level.Has(level.Redis8) {
		return err
	}
	var quoted strings.Builder
	for _, arg := range args[1:] {
		if quoted.Len() >= quotedBytes {
			break
		}
		fmt.Fprintf(&quoted, "'%s' ", t.UpToNUL(clip(arg, quotedBytes-quoted.Len())))
	}
	return Errorf("ERR unknown command '%s', with args beginning with: %s", t.UpToNUL(Clip(args[0])), quoted.String())
}

// UpToNUL returns an argument for an error that Redis has too, and in which it prints the
// argument as a C string. Level 1 goes on past a NUL.
func (t *Table) UpToNUL(arg string) string {
	if t.level.Has(level.Redis8) {
		arg, _, _ = strings.Cut(arg, "\x00")
	}
	return arg
}

// Clip returns as much of an argument as an error may repeat.
func Clip(arg string) string { return clip(arg, quotedBytes) }

func clip(s string, n int) string { return s[:min(len(s), n)] }
