package main

import (
	"os"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server"
)

func TestCommandsPageIsCurrent(t *testing.T) {
	written, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(written) != page(server.Table()) {
		t.Error("docs/commands.md is out of date: run make docs")
	}
}

func TestEveryRowHasASummaryAndASyntaxThatParses(t *testing.T) {
	for _, row := range server.Table().Rows() {
		if _, err := command.ParseSyntax(row.Syntax); err != nil || !strings.HasSuffix(row.Summary, ".") {
			t.Errorf("%s has the summary %q and the syntax %q (error: %v)", row.Title(), row.Summary, row.Syntax, err)
		}
	}
}

func TestARowOfANewGroupIsListed(t *testing.T) {
	table := fsm.NewTable(command.Spec{Name: "new", Group: "novel", Flags: command.Write, Syntax: "(A | B)", Summary: "Matches *."})
	want := "## Novel\n\n| Command | What it does | Runs |\n|---|---|---|\n| `NEW (A \\| B)` | Matches \\*. | log |\n"
	if !strings.Contains(page(table), want) {
		t.Errorf("the page lacks %q", want)
	}
}
