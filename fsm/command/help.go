package command

import (
	_ "embed"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

// level1Help is what HELP tells a script at level 1, a paragraph for each command.
// A script may have stored it, so it never changes.
//
//go:embed help_level1.txt
var level1Help string

// HelpRow returns the HELP subcommand of a command, which lists its siblings.
func HelpRow(parent string) Spec {
	return Spec{Name: parent + "|help", Arity: 2, Flags: Stateless, Run: help, Summary: "Lists the subcommands."}
}

func help(c *Call) {
	parent := c.Spec.Parent
	lines := []string{parent.Title() + " <subcommand> [argument ...], where the subcommand is one of:"}
	switch {
	case !c.IsInScript():
		for _, spec := range parent.Subcommands {
			lines = append(lines, strings.TrimSpace(spec.ownTitle()+" "+spec.Syntax), "    "+spec.Summary)
		}
	case c.State.Level.Has(level.BriefHelpInScripts):
		for _, spec := range parent.Subcommands {
			lines = append(lines, spec.ownTitle())
		}
	default:
		paragraph, _, _ := strings.Cut(level1Help[strings.Index(level1Help, lines[0]):], "\n\n")
		lines = strings.Split(strings.TrimSpace(paragraph), "\n")
	}
	c.Reply.Array(len(lines))
	for _, line := range lines {
		c.Reply.Status(line)
	}
}

// ownTitle is a subcommand's Title without its parent's.
func (s *Spec) ownTitle() string { return strings.TrimPrefix(s.Title(), s.Parent.Title()+" ") }
