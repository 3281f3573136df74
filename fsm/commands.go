package fsm

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/admin"
	"github.com/latchkey-kv/latchkey/fsm/command/backups"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/command/feeds"
	"github.com/latchkey-kv/latchkey/fsm/command/hashes"
	"github.com/latchkey-kv/latchkey/fsm/command/keys"
	"github.com/latchkey-kv/latchkey/fsm/command/lists"
	"github.com/latchkey-kv/latchkey/fsm/command/locks"
	"github.com/latchkey-kv/latchkey/fsm/command/scripting"
	"github.com/latchkey-kv/latchkey/fsm/command/sets"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/command/sortedsets"
	"github.com/latchkey-kv/latchkey/fsm/command/streams"
	"github.com/latchkey-kv/latchkey/fsm/command/strings"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// rows returns every command that the state machine runs, at any level. This is the one list of
// the families. Their order does not matter, since a table sorts its rows.
func rows() []command.Spec {
	return slices.Concat(
		strings.Rows(), hashes.Rows(), lists.Rows(), sets.Rows(), sortedsets.Rows(), streams.Rows(),
		keys.Rows(), backups.Rows(), locks.Rows(), feeds.Rows(), scripting.Rows(), connection.Rows(), admin.Rows(),
		shards.Rows(backups.LoadKeys),
	)
}

// tables never changes, so all the machines of a process share it.
var tables = tablesOf(rows)

func tablesOf(rows func() []command.Spec) (byLevel [level.Latest + 1]*command.Table) {
	for l := level.First; l <= level.Latest; l++ {
		byLevel[l] = command.NewTable(l, rows())
	}
	return byLevel
}

// TableAt returns the commands that the state machine runs at a level. Every name is looked up
// there, also by scripts, transactions, guards and the rights of users.
func TableAt(l level.Level) *command.Table { return tables[min(l, level.Latest)] }

// NewTable returns a table of the commands of the latest level, and of any extra rows.
func NewTable(extra ...command.Spec) *command.Table {
	return command.NewTable(level.Latest, slices.Concat(rows(), extra))
}
