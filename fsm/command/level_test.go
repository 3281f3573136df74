package command

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

func TestATableLacksTheRowsOfLaterLevels(t *testing.T) {
	rows := func() []Spec {
		return []Spec{
			{Name: "new", Arity: -2, Since: 2}, {Name: "new|part", Arity: 2},
			{Name: "old", Arity: -2}, {Name: "old|part", Arity: 2}, {Name: "old|more", Arity: 2, Since: 2},
		}
	}
	first, second := newTable(1, rows()), newTable(2, rows())
	for line, want := range map[string]Error{
		"old part":      "",
		"NEW":           "ERR unknown command 'NEW': it needs level 2, and the cluster is at level 1",
		"new part":      "ERR unknown command 'new': it needs level 2, and the cluster is at level 1",
		"old MORE":      "ERR unknown subcommand 'old|MORE': it needs level 2, and the cluster is at level 1",
		"old more args": "ERR unknown subcommand 'old|more': it needs level 2, and the cluster is at level 1",
	} {
		args := strings.Fields(line)
		if spec, err := first.Lookup(args); err != want || (spec == nil) != (want != "") {
			t.Errorf("at level 1, %s gives %v and %q", line, spec, err)
		}
		if spec, _ := second.Lookup(args); spec == nil {
			t.Errorf("at level 2, %s is unknown", line)
		}
	}
	if len(first.Rows()) != 2 || second.Named("new|part").Since != 2 {
		t.Errorf("level 1 has %d rows, and a subcommand is of level %d", len(first.Rows()), second.Named("new|part").Since)
	}
}

func TestSettingsFollowTheLevel(t *testing.T) {
	all := []setting{
		fixed("old", "a", ""),
		fixed("new", "b", "").from(2),
		fixed("changed", "d", "").from(2, fixed("changed", "c", "")),
	}
	for l, want := range map[level.Level]string{1: "old=a changed=c ", 2: "old=a new=b changed=d "} {
		got := ""
		for _, s := range settingsAt(l, all) {
			got += s.names[0] + "=" + s.initial + " "
		}
		if got != want {
			t.Errorf("level %d has %s, want %s", l, got, want)
		}
	}
}

func TestAnUpgradeKeepsEverySetting(t *testing.T) {
	settings := defaultSettings(level.First)
	for i := range settings.table {
		settings.store(i, "12345")
	}
	upgraded := settings.upgraded(level.Latest)
	for _, s := range settings.table {
		if got := upgraded.number(s.names[0]); got != 12345 {
			t.Errorf("%s becomes %d", s.names[0], got)
		}
	}
	if upgraded.MaxMemory != 12345 {
		t.Errorf("the limit on memory becomes %d", upgraded.MaxMemory)
	}
}
