// Package generate makes commands from the Syntax of the command table's rows,
// so that a row is tested from the day it is added.
//
// Most commands are well formed, and meet on a few keys of the types that they
// want. The rest favour edges: another type, a value at a limit, an odd letter
// case, an argument dropped or doubled.
//
// If a new row never succeeds, give its values a pool in pools.go, or give it
// something to work on in fixture.go.
package generate

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Source is where all choices come from. A *rand.Rand is one.
type Source interface {
	// IntN returns a number from 0 to n-1.
	IntN(n int) int
}

// Generator makes commands. It keeps no state: the same choices give the same command.
type Generator struct {
	// Rows are the rows that it draws from.
	Rows []*command.Spec
	// Founded is when the store was created, which lock tokens count up from.
	Founded logical.Unix
}

// Rows returns every command and subcommand of a table that has a handler.
func Rows(table *command.Table) []*command.Spec {
	// The steps of a restore carry chunks of a backup, and have a fuzzer of their own.
	return slices.DeleteFunc(table.Rows(), func(row *command.Spec) bool { return row.Run == nil || row.Group == "raft" })
}

// Focus returns a Generator that favours two families. Their commands then build
// on each other's work more than they would among all the others.
func (g Generator) Focus(source Source) Generator {
	const weight = 12
	first, second := pick(source, g.Rows).Group, pick(source, g.Rows).Group
	favoured := slices.DeleteFunc(slices.Clone(g.Rows), func(row *command.Spec) bool {
		empties := row.Has(command.Write) && row.Has(command.Dangerous) && !row.Keys.Any()
		return (row.Group != first && row.Group != second) || empties || row.Has(command.Stateless)
	})
	g.Rows = slices.Concat(g.Rows, slices.Repeat(favoured, weight))
	return g
}

// Next returns a request for any row.
func (g Generator) Next(source Source) []string { return g.For(source, pick(source, g.Rows)) }

// For returns a request for one row, which now and then breaks its Syntax.
func (g Generator) For(source Source, row *command.Spec) []string {
	args, _ := g.WellFormed(source, row)
	for oneIn(source, 8) {
		args = g.mangle(source, row, args)
	}
	return args
}

// WellFormed returns a request that follows a row's Syntax, though its values may
// be out of range, and the positions of the keys in it.
func (g Generator) WellFormed(source Source, row *command.Spec) (args []string, keys []int) {
	d := newDraft(g, source, row)
	return d.fill()
}

// mangle makes one mistake in the arguments after the name.
func (g Generator) mangle(source Source, row *command.Spec, args []string) []string {
	first := 1 + strings.Count(row.Name, "|")
	if len(args) == first {
		return append(args, anything.draw(source))
	}
	i, j := first+source.IntN(len(args)-first), first+source.IntN(len(args)-first)
	switch source.IntN(7) {
	case 0:
		return slices.Delete(args, i, i+1)
	case 1:
		return args[:i]
	case 2:
		return slices.Insert(args, i, args[j])
	case 3:
		args[i], args[j] = args[j], args[i]
	case 4:
		args[i] = anything.draw(source)
	default: // the end of another request for the row brings options that repeat or clash
		other, _ := g.WellFormed(source, row)
		return append(args, other[max(first, len(other)-1-source.IntN(3)):]...)
	}
	return args
}

func pick[T any](source Source, choices []T) T { return choices[source.IntN(len(choices))] }

// oneIn is true for the last choice, so that a Source that gives only zeros
// makes the plainest command.
func oneIn(source Source, n int) bool { return source.IntN(n) == n-1 }
