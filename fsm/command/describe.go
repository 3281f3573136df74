package command

import (
	"slices"
	"strings"
)

func init() {
	const flags = Stateless | NoScript
	rows := []Spec{
		{Name: "command", Arity: -1, Flags: flags, Run: commandInfo,
			Summary: "Gives the arity, flags and key positions of every command."},
		{Name: "command|info", Arity: -2, Flags: flags, Run: commandInfo,
			Syntax: "[command-name ...]", Summary: "Gives the arity, flags and key positions of some commands."},
		{Name: "command|docs", Arity: -2, Flags: flags, Run: commandDocs,
			Syntax: "[command-name ...]", Summary: "Gives the summary and the arguments of some commands, or of all."},
		{Name: "command|count", Arity: 2, Flags: flags, Run: commandCount,
			Summary: "Counts the commands."},
		{Name: "command|list", Arity: -2, Flags: flags, Run: commandList,
			Syntax:  "[FILTERBY (MODULE module | ACLCAT category | PATTERN pattern)]",
			Summary: "Names the commands and their subcommands."},
		{Name: "command|getkeys", Arity: -3, Flags: flags, Run: commandGetKeys,
			Syntax: "command [arg ...]", Summary: "Picks out the keys among a command's arguments."},
		{Name: "command|getkeysandflags", Arity: -3, Flags: flags, Run: commandGetKeysAndFlags,
			Syntax: "command [arg ...]", Summary: "Picks out a command's keys, and says whether it may change them."},
		HelpRow("command"),
	}
	for i := range rows {
		rows[i].Category = CategoryConnection
	}
	register("server", rows)
}

// namedRows returns the rows that the call's arguments name, with nil for an
// unknown name. With no names it returns every command.
func (c *Call) namedRows() []*Spec {
	if len(c.Args) <= 2 {
		return c.State.Table.All()
	}
	rows := make([]*Spec, len(c.Args)-2)
	for i, name := range c.Args[2:] {
		if row := c.State.Table.Named(name); row != nil && !row.Has(Internal) {
			rows[i] = row
		}
	}
	return rows
}

func commandInfo(c *Call) { writeInfos(c.Reply, c.namedRows()) }

func commandDocs(c *Call) {
	writeDocs(c.Reply, slices.DeleteFunc(slices.Clone(c.namedRows()), func(row *Spec) bool { return row == nil }))
}

func commandCount(c *Call) { c.Reply.Count(len(c.State.Table.All())) }

func commandList(c *Call) {
	wanted := commandFilter(c)
	var names []string
	for _, row := range c.State.Table.Rows() {
		if wanted(row) {
			names = append(names, row.Name)
		}
	}
	c.Reply.Bulks(names)
}

func commandFilter(c *Call) func(*Spec) bool {
	if len(c.Args) == 2 {
		return func(*Spec) bool { return true }
	}
	if len(c.Args) == 5 && keyword(c.Args[2]) == "FILTERBY" {
		switch arg := c.Args[4]; keyword(c.Args[3]) {
		case "MODULE":
			return func(*Spec) bool { return false }
		case "ACLCAT":
			category := CategoryNamed(arg)
			return func(row *Spec) bool { return row.Categories()&category != 0 }
		case "PATTERN":
			pattern := c.pattern(strings.ToLower(arg))
			return func(row *Spec) bool { return pattern.Match(row.Name) }
		}
	}
	panic(ErrSyntax)
}

func commandGetKeys(c *Call) {
	_, keys := describedKeys(c)
	c.Reply.Bulks(keys)
}

func commandGetKeysAndFlags(c *Call) {
	row, keys := describedKeys(c)
	c.Reply.Array(len(keys))
	for _, key := range keys {
		c.Reply.Array(2)
		c.Reply.Bulk(key)
		writeStatusSet(c.Reply, row.keyFlags())
	}
}

// describedKeys returns the row and the keys of the command in the call's arguments.
func describedKeys(c *Call) (row *Spec, keys []string) {
	args := c.Args[2:]
	row, err := c.State.Table.Lookup(args)
	switch {
	case row == nil:
		c.Fail("ERR Invalid command specified")
	case !row.Keys.Any():
		c.Fail("ERR The command has no key arguments")
	case err != "":
		c.Fail("ERR Invalid number of arguments specified for command")
	}
	for _, position := range row.Keys.Positions(args) {
		keys = append(keys, args[position])
	}
	if mayHaveNone := row.Group == "scripting" || row.Group == "lock"; len(keys) == 0 && !mayHaveNone {
		c.Fail("ERR Invalid arguments specified for command")
	}
	return row, keys
}
