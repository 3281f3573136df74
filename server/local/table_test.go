package local

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

func TestATableJoinsBoundRowsWithTheStateMachines(t *testing.T) {
	type whole struct{ part string }
	name := func(part string, _ []string) command.Error { return command.Error(part) }
	rows := Family("server", Leaderless, []Row[string]{
		{Spec: command.Spec{Name: "own", Arity: -2}},
		{Spec: command.Spec{Name: "own|name", Arity: 2}, Handle: name, Traits: Unqueued},
		{Spec: command.HelpRow("own")},
	})
	table, handlers := NewTable(Bind(rows, func(w whole) string { return w.part }))

	for request, want := range map[string]struct {
		traits     Traits
		hasHandler bool
	}{"OWN name": {Leaderless | Unqueued, true}, "own help": {Leaderless, false}, "ping": {}, "get k": {}} {
		cmd, err := table.Find(strings.Fields(request))
		if err != "" || cmd.traits != want.traits || cmd.HasHandler() != want.hasHandler {
			t.Errorf("%s: got %+v and %q, want %+v", request, cmd, err, want)
		}
	}
	if got := handlers["own|name"](whole{"the part"}, nil); got != "the part" {
		t.Errorf("the handler was given %q", got)
	}
	if cmd, err := table.Find([]string{"nosuch"}); cmd.Spec != nil || err == "" {
		t.Errorf("an unknown name gets %+v and %q", cmd, err)
	}
}
