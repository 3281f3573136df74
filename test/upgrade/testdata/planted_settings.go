package state

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

// This file adds a setting, and a new form of another, to the node, as later changes would.
func init() {
	settingTable = append(settingTable, alike(noEffect, "0", anySize, "planted")[0].from(level.Gate("PlantedSetting", 2)))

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
