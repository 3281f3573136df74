// Package local describes the commands that a node answers by itself, without the state
// machine. Each part of the server declares its commands as rows, and the server joins
// those with the state machine's own rows in one Table.
package local

import (
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// Admin is the flags of a command for operators.
const Admin = command.Admin | command.Dangerous

// Handler answers a command for one part of a connection. It is called once all the
// commands before it are answered. It writes one reply, or else returns an error.
type Handler[Part any] func(part Part, args []string) command.Error

// Row is a command that a node answers by itself. One with subcommands has no handler.
type Row[Part any] struct {
	command.Spec
	Handle Handler[Part]
	Traits Traits
	// LeaderlessIf, if set, gives the trait Leaderless to some calls of the command.
	LeaderlessIf func(args []string) bool
}

// Traits say when a command may be used, and how it is dispatched.
type Traits uint16

const (
	// BeforeAuth needs no login, and no right.
	BeforeAuth Traits = 1 << iota
	// Leaderless may be used with a login that no leader has confirmed. So may the commands
	// about the connection or its transaction, unless they have NeedsConfirmedLogin.
	Leaderless
	// NeedsConfirmedLogin shows something of the data, though it is about the connection.
	NeedsConfirmedLogin
	// Operation acts on the whole cluster. No state machine judges the user's right to
	// it, so the node must, by the latest users.
	Operation
	// BecomesStep is passed on to the state machine, which judges the user.
	BecomesStep

	// Unqueued runs at once inside MULTI.
	Unqueued
	// NotInTransaction is refused inside MULTI.
	NotInTransaction
	// EndsTransaction does so even if it is rejected.
	EndsTransaction

	// JoinsRun does not wait for the commands before it. Its handler adds a step to the
	// pipeline's run, or has its reply placed behind theirs. It is not timed.
	JoinsRun
	// Gathered is answered later, along with those of its kind that are pipelined behind it.
	Gathered
	// KeepsCaching is not the next command that CLIENT CACHING speaks of.
	KeepsCaching
)

// Family puts rows in a group, and gives them all some traits.
func Family[Part any](group string, traits Traits, rows []Row[Part]) []Row[Part] {
	for i := range rows {
		rows[i].Group = group
		rows[i].Traits |= traits
	}
	return rows
}

// Bind turns the rows of a part into rows of the whole that has the part.
func Bind[Whole, Part any](rows []Row[Part], partOf func(Whole) Part) (bound []Row[Whole]) {
	for _, row := range rows {
		whole := Row[Whole]{Spec: row.Spec, Traits: row.Traits, LeaderlessIf: row.LeaderlessIf}
		if row.Handle != nil {
			whole.Handle = func(w Whole, args []string) command.Error { return row.Handle(partOf(w), args) }
		}
		bound = append(bound, whole)
	}
	return bound
}

// Command is any command that a client can send. The state machine's have no traits.
// The zero Command stands for a name that is not known, and has no Spec.
type Command struct {
	*command.Spec
	traits       Traits
	leaderlessIf func(args []string) bool
}

// Is reports whether the command has any of the traits.
func (c Command) Is(traits Traits) bool { return c.traits&traits != 0 }

// IsLeaderless reports whether one call of the command has the trait Leaderless.
func (c Command) IsLeaderless(args []string) bool {
	return c.Is(Leaderless) || (c.leaderlessIf != nil && c.leaderlessIf(args))
}

// HasHandler reports whether a Row's handler answers the command, and not Spec.Run.
func (c Command) HasHandler() bool { return c.Run == nil }

// Table is every command that a client can send.
type Table struct {
	*command.Table
	own map[string]Command
}

// NewTable joins rows with those of the state machine, and returns their handlers by name.
func NewTable[Whole any](rows []Row[Whole]) (*Table, map[string]Handler[Whole]) {
	t, handlers := &Table{own: map[string]Command{}}, map[string]Handler[Whole]{}
	var specs []command.Spec
	for _, row := range rows {
		row.Flags |= command.NoScript | command.Stateless
		specs = append(specs, row.Spec)
		t.own[row.Name], handlers[row.Name] = Command{traits: row.Traits, leaderlessIf: row.LeaderlessIf}, row.Handle
	}
	t.Table = fsm.NewTable(specs...)
	return t, handlers
}

// Find is Lookup, with the command's traits.
func (t *Table) Find(args []string) (Command, command.Error) {
	var found Command
	spec, err := t.Lookup(args)
	if spec != nil && spec.Has(command.Stateless) { // so the commands on data need no second lookup
		found = t.own[spec.Name]
	}
	found.Spec = spec
	return found, err
}
