package fsm

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/resp"
)

// This file adds a command and an option to the node, as later changes would.
func init() { tables = tablesOf(plantedRows) }

func plantedRows() []command.Spec {
	all := rows()
	row := &all[slices.IndexFunc(all, func(s command.Spec) bool { return s.Name == "set" })]
	set := row.Run
	row.Run = func(c *command.Call) {
		if last := len(c.Args) - 1; last > 2 && resp.Keyword(c.Args[last]) == "PLANTED" && c.State.Level >= level.Gate("PlantedOption", 2) {
			c.Args = c.Args[:last]
		}
		set(c)
	}
	return append(all, command.Spec{Name: "planted", Group: "string", Arity: 2, Flags: command.Write, Since: level.Gate("PlantedCommand", 2), Run: planted})
}

func planted(c *command.Call) {
	c.Keys.Put(c.Args[1], keyspace.Text("planted"), "set")
	c.Reply.OK()
}
