package server

import (
	"sync"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// handler answers a command from this node, once all before it on its connection
// are answered. It writes one reply, or else returns an error.
type handler func(c *conn, args []string) command.Error

// row is a command that the server answers. One with subcommands has no handler.
type row struct {
	command.Spec
	handle handler
	traits traits
}

// traits say when a command of the server's may be used.
type traits uint8

const (
	beforeAuth traits = 1 << iota
	// whileSubscribed is allowed on a RESP2 connection that has subscriptions.
	whileSubscribed
	// unqueued runs at once inside MULTI, and notInTransaction is refused there.
	unqueued
	notInTransaction
	// joinsRun does not wait for the commands before it. Its handler adds a step
	// to the run, or gives its reply by answer.
	joinsRun
	// gathered is answered later, along with those of its kind that are pipelined behind it.
	gathered
	// secret has a password among its arguments.
	secret
)

var rows = map[string]*row{}

func register(group string, family []row) {
	for _, r := range family {
		r.Group, r.Flags = group, r.Flags|command.NoScript|command.Stateless
		rows[r.Name] = &r
	}
}

func helpRow(parent string) row { return row{Spec: command.HelpRow(parent)} }

// Table returns every command that a client can send.
var Table = sync.OnceValue(func() *command.Table {
	var specs []command.Spec
	for _, r := range rows {
		specs = append(specs, r.Spec)
	}
	return fsm.NewTable(specs...)
})

// rowOf returns the server's row for a command, or nil if it has a handler in
// the state machine's own table.
func rowOf(spec *command.Spec) *row {
	if spec.Run != nil {
		return nil
	}
	return rows[spec.Name]
}

func (r *row) has(t traits) bool { return r != nil && r.traits&t != 0 }

func commandNames(table *command.Table) (names []string) {
	for _, spec := range table.All() {
		names = append(names, spec.Name)
		for _, sub := range spec.Subcommands {
			names = append(names, sub.Name)
		}
	}
	return names
}
