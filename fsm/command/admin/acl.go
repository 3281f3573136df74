// Package admin has the commands that manage or describe the cluster itself: ACL, CONFIG and COMMAND.
package admin

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const flags = command.Admin | command.Dangerous | command.NoScript
	return slices.Concat(command.Family("server", []command.Spec{
		{Name: "acl", Arity: -2, Summary: "Looks at and changes the users, which all nodes share."},
		{Name: "acl|setuser", Arity: -3, Flags: flags | command.Write | command.NoData | command.ChangesUsers, Prepare: prepareSetUser, Redact: command.RedactFrom(3), Run: aclSetUser,
			Tips:   command.ToAllNodes | command.AllSucceed,
			Syntax: "username [rule ...]", Summary: "Creates a user, or changes one: by all of the rules, or none."},
		{Name: "acl|deluser", Arity: -3, Flags: flags | command.Write | command.NoData | command.ChangesUsers, Run: aclDelUser,
			Tips:   command.ToAllNodes | command.AllSucceed,
			Syntax: "username [username ...]", Summary: "Deletes users, and closes their connections on every node."},
		{Name: "acl|getuser", Arity: 3, Flags: flags, Run: aclGetUser,
			Syntax: "username", Summary: "Describes a user."},
		{Name: "acl|list", Arity: 2, Flags: flags, Run: aclList,
			Summary: "Gives each user's rules."},
		{Name: "acl|users", Arity: 2, Flags: flags, Run: aclUsers,
			Summary: "Names the users."},
		{Name: "acl|cat", Arity: -2, Flags: command.Stateless | command.NoScript, Run: aclCategories,
			Syntax: "[category]", Summary: "Names the categories, or the commands in one."},
		command.HelpRow("acl"),

		{Name: "config", Arity: -2, Summary: "Reads and changes the settings, which all nodes share."},
		{Name: "config|get", Arity: -3, Flags: flags, Run: configGet,
			Syntax: "pattern [pattern ...]", Summary: "Reads the settings whose names match."},
		{Name: "config|set", Arity: -4, Flags: flags | command.Write | command.NoData, Redact: redactSettings, Run: configSet,
			Tips:   command.ToAllNodes | command.AllSucceed,
			Syntax: "parameter value [parameter value ...]", Summary: "Changes settings on every node, durably: all of those given, or none."},
		{Name: "config|rewrite", Arity: 2, Flags: flags | command.Stateless, Run: func(c *command.Call) { c.Reply.OK() },
			Tips:    command.ToAllNodes | command.AllSucceed,
			Summary: "Has nothing left to do: settings are on disk as soon as they are set."},
		command.HelpRow("config"),
	}), describeRows())
}

// prepareSetUser returns the arguments of ACL SETUSER as they may be logged, with
// no password among them. It is for the node that receives the command, whose
// table also has the rows that no state machine knows.
func prepareSetUser(t *command.Table, args []string) ([]string, command.Error) {
	rules, err := acl.Prepare(args[3:], func(name string, allow bool) error { return vetRule(t, name, allow) })
	if err != nil {
		return nil, command.Errorf("ERR %v", err)
	}
	return slices.Concat(args[:3], rules), ""
}

func vetRule(t *command.Table, name string, allow bool) error {
	known := func(name string) *command.Spec {
		if spec := t.Named(name); spec != nil && !spec.Has(command.Internal) {
			return spec
		}
		return nil
	}
	if category, found := strings.CutPrefix(name, "@"); known(name) != nil || (found && command.CategoryNamed(category) != 0) {
		return nil
	}
	// What is left allows a command with one first argument, as in +select|0.
	switch spec := known(name[:max(0, strings.LastIndexByte(name, '|'))]); {
	case spec == nil || !allow || len(spec.Subcommands) > 0:
		return acl.ErrUnknownName
	case spec.Parent != nil:
		return acl.ErrSubcommandFirst
	}
	return nil
}

func aclSetUser(c *command.Call) {
	users, err := c.State.Users.Set(c.Args[2], c.Args[3:])
	c.AdoptUsers(users, err)
	c.Reply.OK()
}

func aclDelUser(c *command.Call) {
	before := len(c.State.Users.All())
	users, err := c.State.Users.Without(c.Args[2:])
	c.AdoptUsers(users, err)
	c.Reply.Count(before - len(users.All()))
}

func aclGetUser(c *command.Call) {
	user := c.State.Users.Named(c.Args[2])
	if user == nil {
		c.Reply.Null()
		return
	}
	rights := func(s acl.Selector) {
		c.Reply.Field("commands").Bulk(strings.Join(s.Commands(), " "))
		c.Reply.Field("keys").Bulk(strings.Join(s.Keys(), " "))
		c.Reply.Field("channels").Bulk(strings.Join(s.Channels(), " "))
	}
	c.Reply.Map(6)
	c.Reply.Field("flags").Set(len(user.Flags()))
	for _, flag := range user.Flags() {
		c.Reply.Bulk(flag)
	}
	c.Reply.Field("passwords").Array(len(user.Passwords))
	for _, hash := range user.Passwords {
		c.Reply.Bulk(string(hash))
	}
	rights(user.Selectors[0])
	c.Reply.Field("selectors").Array(len(user.Selectors) - 1)
	for _, s := range user.Selectors[1:] {
		c.Reply.Map(3)
		rights(s)
	}
}

func aclList(c *command.Call) {
	c.Reply.Array(len(c.State.Users.All()))
	for _, user := range c.State.Users.All() {
		c.Reply.Bulk("user " + user.Name + " " + strings.Join(user.Rules(), " "))
	}
}

func aclUsers(c *command.Call) {
	c.Reply.Array(len(c.State.Users.All()))
	for _, user := range c.State.Users.All() {
		c.Reply.Bulk(user.Name)
	}
}

func aclCategories(c *command.Call) {
	switch {
	case len(c.Args) == 2:
		c.Reply.Bulks(command.AllCategories.Names())
		return
	case len(c.Args) > 3:
		c.FailSubcommand()
	case command.CategoryNamed(c.Args[2]) == 0:
		c.Failf("ERR Unknown category '%s'", c.Table.UpToNUL(command.Clip(c.Args[2])))
	}
	var names []string
	for _, row := range c.Table.Rows() {
		if row.Categories()&command.CategoryNamed(c.Args[2]) != 0 {
			names = append(names, row.Name)
		}
	}
	c.Reply.Bulks(names)
}
