package admin

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

func describeRows() []command.Spec {
	const flags = command.Stateless | command.NoScript
	rows := []command.Spec{
		{Name: "command", Arity: -1, Flags: flags, Run: commandInfo, Tips: command.RandomOrder,
			Summary: "Gives the arity, flags and key positions of every command."},
		{Name: "command|info", Arity: -2, Flags: flags, Run: commandInfo, Tips: command.RandomOrder,
			Syntax: "[command-name ...]", Summary: "Gives the arity, flags and key positions of some commands."},
		{Name: "command|docs", Arity: -2, Flags: flags, Run: commandDocs, Tips: command.RandomOrder,
			Syntax: "[command-name ...]", Summary: "Gives the summary and the arguments of some commands, or of all."},
		{Name: "command|count", Arity: 2, Flags: flags, Run: commandCount,
			Summary: "Counts the commands."},
		{Name: "command|list", Arity: -2, Flags: flags, Run: commandList, Tips: command.RandomOrder,
			Syntax:  "[FILTERBY (MODULE module | ACLCAT category | PATTERN pattern)]",
			Summary: "Names the commands and their subcommands."},
		{Name: "command|getkeys", Arity: -3, Flags: flags, Run: commandGetKeys,
			Syntax: "command [arg ...]", Summary: "Picks out the keys among a command's arguments."},
		{Name: "command|getkeysandflags", Arity: -3, Flags: flags, Run: commandGetKeysAndFlags,
			Syntax: "command [arg ...]", Summary: "Picks out a command's keys, and says what it does to each."},
		command.HelpRow("command"),
	}
	for i := range rows {
		rows[i].Category = command.CategoryConnection
	}
	return command.Family("server", rows)
}

// namedRows returns the rows that the call's arguments name, with nil for an
// unknown name. With no names it returns every command.
func namedRows(c *command.Call) []*command.Spec {
	if len(c.Args) <= 2 {
		return c.Table.All()
	}
	rows := make([]*command.Spec, len(c.Args)-2)
	for i, name := range c.Args[2:] {
		if row := c.Table.Named(name); row != nil && !row.Has(command.Internal) {
			rows[i] = row
		}
	}
	return rows
}

func commandInfo(c *command.Call) { writeInfos(c.Reply, namedRows(c)) }

func commandDocs(c *command.Call) {
	writeDocs(c.Reply, slices.DeleteFunc(slices.Clone(namedRows(c)), func(row *command.Spec) bool { return row == nil }))
}

func commandCount(c *command.Call) { c.Reply.Count(len(c.Table.All())) }

func commandList(c *command.Call) {
	wanted := commandFilter(c)
	var names []string
	for _, row := range c.Table.Rows() {
		if wanted(row) {
			names = append(names, row.Name)
		}
	}
	c.Reply.Bulks(names)
}

func commandFilter(c *command.Call) func(*command.Spec) bool {
	if len(c.Args) == 2 {
		return func(*command.Spec) bool { return true }
	}
	if len(c.Args) == 5 && resp.Keyword(c.Args[2]) == "FILTERBY" {
		switch arg := c.Args[4]; resp.Keyword(c.Args[3]) {
		case "MODULE":
			return func(*command.Spec) bool { return false }
		case "ACLCAT":
			category := command.CategoryNamed(arg)
			return func(row *command.Spec) bool { return row.Categories()&category != 0 }
		case "PATTERN":
			pattern := c.Pattern(strings.ToLower(arg))
			return func(row *command.Spec) bool { return pattern.Match(row.Name) }
		}
	}
	panic(command.ErrSyntax)
}
