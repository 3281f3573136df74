package command

import (
	"strings"
	"testing"
)

func TestATableLacksTheRowsOfLaterLevels(t *testing.T) {
	rows := func() []Spec {
		return []Spec{
			{Name: "new", Arity: -2, Since: 2}, {Name: "new|part", Arity: 2},
			{Name: "old", Arity: -2}, {Name: "old|part", Arity: 2}, {Name: "old|more", Arity: 2, Since: 2},
		}
	}
	first, second := NewTable(1, rows()), NewTable(2, rows())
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

func TestATableIgnoresTheCaseOfLettersOnly(t *testing.T) {
	table := NewTable(1, []Spec{{Name: "get"}, {Name: "gut"}, {Name: "a_b.1"}, {Name: "get|all"}})
	for name, want := range map[string]string{
		"get": "get", "GeT": "get", "GUT": "gut", "A_B.1": "a_b.1", "GET|ALL": "get|all",
		"": "", "ge": "", "\x07et": "", "\xe7et": "", "a\x7fb.1": "", "a_b\x0e1": "", "get\\all": "", strings.Repeat("g", longestName+1): "",
	} {
		if spec := table.Named(name); (spec == nil) != (want == "") || spec != nil && spec.Name != want {
			t.Errorf("%q gives %v, want %q", name, spec, want)
		}
	}
}
