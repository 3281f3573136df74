package command

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// This file adds to the node as later changes would. It is initialised after the others.
func init() {
	register("string", []Spec{{Name: "planted", Arity: 2, Flags: Write, Since: level.Gate("PlantedCommand", 2), Run: planted}})
	settingTable = append(settingTable, knobs(noEffect, "0", anySize, "planted")[0].from(level.Gate("PlantedSetting", 2)))

	row := &builtin[slices.IndexFunc(builtin, func(s Spec) bool { return s.Name == "set" })]
	set := row.Run
	row.Run = func(c *Call) {
		if last := len(c.Args) - 1; last > 2 && keyword(c.Args[last]) == "PLANTED" && c.State.Level >= level.Gate("PlantedOption", 2) {
			c.Args = c.Args[:last]
		}
		set(c)
	}

	i := slices.IndexFunc(settingTable, func(s setting) bool { return s.names[0] == "repl-backlog-size" })
	withShares := settingTable[i]
	withShares.form = func(text string) (value, problem string) {
		if text == "50%" {
			return text, ""
		}
		return anySize(text)
	}
	settingTable[i] = withShares.from(level.Gate("PlantedForm", 2), settingTable[i])
}

func planted(c *Call) {
	c.Keys.Put(c.Args[1], keyspace.Text("planted"), "set")
	c.Reply.OK()
}
