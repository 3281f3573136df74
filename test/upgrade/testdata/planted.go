package command

import (
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// This file adds a command and a setting to the node, as a later change would.
func init() {
	register("string", []Spec{{Name: "planted", Arity: 2, Flags: Write, Since: level.Gate("PlantedCommand", 2), Run: planted}})
	settingTable = append(settingTable, knobs(noEffect, "0", anySize, "planted")[0].from(level.Gate("PlantedSetting", 2)))
}

func planted(c *Call) {
	c.Keys.Put(c.Args[1], keyspace.Text("planted"), "set")
	c.Reply.OK()
}
