package command

import "strings"

// HelpRow returns the HELP subcommand of a command, which lists its siblings.
func HelpRow(parent string) Spec {
	return Spec{Name: parent + "|help", Arity: 2, Flags: Stateless, Run: listSubcommands, Summary: "Lists the subcommands."}
}

func listSubcommands(c *Call) {
	parent := c.Spec.parent
	c.Reply.Array(1 + 2*len(parent.Subcommands))
	c.Reply.Status(parent.Title() + " <subcommand> [argument ...], where the subcommand is one of:")
	for _, spec := range parent.Subcommands {
		c.Reply.Status(strings.TrimSpace(strings.TrimPrefix(spec.Title(), parent.Title()) + " " + spec.Syntax))
		c.Reply.Status("    " + spec.Summary)
	}
}
