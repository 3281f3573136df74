package command

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
)

func init() {
	const flags = Admin | Dangerous | NoScript
	register("server", []Spec{
		{Name: "acl", Arity: -2, Summary: "Looks at and changes the users, which all nodes share."},
		{Name: "acl|setuser", Arity: -3, Flags: flags | Write | NoData | ChangesUsers, Prepare: (*Table).PrepareSetUser, SecretFrom: 3, Run: aclSetUser,
			Syntax: "username [rule ...]", Summary: "Creates a user, or changes one: by all of the rules, or none."},
		{Name: "acl|deluser", Arity: -3, Flags: flags | Write | NoData | ChangesUsers, Run: aclDelUser,
			Syntax: "username [username ...]", Summary: "Deletes users, and closes their connections on every node."},
		{Name: "acl|getuser", Arity: 3, Flags: flags, Run: aclGetUser,
			Syntax: "username", Summary: "Describes a user."},
		{Name: "acl|list", Arity: 2, Flags: flags, Run: aclList,
			Summary: "Gives each user's rules."},
		{Name: "acl|users", Arity: 2, Flags: flags, Run: aclUsers,
			Summary: "Names the users."},
		{Name: "acl|cat", Arity: -2, Flags: Stateless | NoScript, Run: aclCategories,
			Syntax: "[category]", Summary: "Names the categories, or the commands in one."},
		HelpRow("acl"),
	})
}

// PrepareSetUser returns the arguments of ACL SETUSER as they may be logged, with
// no password among them. It is for the node that receives the command, whose
// table also has the rows that no state machine knows.
func (t *Table) PrepareSetUser(args []string) ([]string, Error) {
	rules, err := acl.Prepare(args[3:], t.vetRule)
	if err != nil {
		return nil, Errorf("ERR %v", err)
	}
	return slices.Concat(args[:3], rules), ""
}

func (t *Table) vetRule(name string, allow bool) error {
	known := func(name string) *Spec {
		if spec := t.Named(name); spec != nil && !spec.Has(Internal) {
			return spec
		}
		return nil
	}
	if category, found := strings.CutPrefix(name, "@"); known(name) != nil || (found && CategoryNamed(category) != 0) {
		return nil
	}
	// What is left allows a command with one first argument, as in +select|0.
	switch spec := known(name[:max(0, strings.LastIndexByte(name, '|'))]); {
	case spec == nil || !allow || len(spec.Subcommands) > 0:
		return acl.ErrUnknownName
	case spec.parent != nil:
		return acl.ErrSubcommandFirst
	}
	return nil
}

func aclSetUser(c *Call) {
	c.adoptUsers(c.State.Users.Set(c.Args[2], c.Args[3:]))
	c.Reply.OK()
}

func aclDelUser(c *Call) {
	before := len(c.State.Users.All())
	c.adoptUsers(c.State.Users.Without(c.Args[2:]))
	c.Reply.Count(before - len(c.State.Users.All()))
}

// adoptUsers refuses users that nobody could ever change again. They are on disk,
// so no restart would help. The default user can always be given a password file.
func (c *Call) adoptUsers(users *acl.Users, err error) {
	if err != nil {
		c.Failf("ERR %v", err)
	}
	setUser := c.State.Table.Named("acl|setuser").request([]string{"acl", "setuser"})
	if !slices.ContainsFunc(users.All(), func(u *acl.User) bool {
		return u.Enabled && (u.ID == acl.Default || u.NoPassword || len(u.Passwords) > 0) && u.Judge(&setUser) == nil
	}) {
		c.Fail("ERR that would leave no user who can log in and run ACL SETUSER: create one first")
	}
	c.State.Users = users
	c.State.Observer.UsersChanged(users)
}

func aclGetUser(c *Call) {
	user := c.State.Users.Named(c.Args[2])
	if user == nil {
		c.Reply.Null()
		return
	}
	rights := func(s acl.Selector) {
		for _, text := range []string{
			"commands", strings.Join(s.Commands(), " "), "keys", strings.Join(s.Keys(), " "), "channels", strings.Join(s.Channels(), " "),
		} {
			c.Reply.Bulk(text)
		}
	}
	c.Reply.Map(6)
	c.Reply.Bulk("flags")
	c.Reply.Set(len(user.Flags()))
	for _, flag := range user.Flags() {
		c.Reply.Bulk(flag)
	}
	c.Reply.Bulk("passwords")
	c.Reply.Array(len(user.Passwords))
	for _, hash := range user.Passwords {
		c.Reply.Bulk(string(hash))
	}
	rights(user.Selectors[0])
	c.Reply.Bulk("selectors")
	c.Reply.Array(len(user.Selectors) - 1)
	for _, s := range user.Selectors[1:] {
		c.Reply.Map(3)
		rights(s)
	}
}

func aclList(c *Call) {
	c.Reply.Array(len(c.State.Users.All()))
	for _, user := range c.State.Users.All() {
		c.Reply.Bulk("user " + user.Name + " " + strings.Join(user.Rules(), " "))
	}
}

func aclUsers(c *Call) {
	c.Reply.Array(len(c.State.Users.All()))
	for _, user := range c.State.Users.All() {
		c.Reply.Bulk(user.Name)
	}
}

func aclCategories(c *Call) {
	switch {
	case len(c.Args) == 2:
		c.Reply.Bulks(AllCategories.Names())
		return
	case len(c.Args) > 3:
		c.Failf("ERR unknown subcommand or wrong number of arguments for '%s'. Try ACL HELP.", c.Args[1])
	case CategoryNamed(c.Args[2]) == 0:
		c.Failf("ERR Unknown category '%s'", clip(c.Args[2], quotedBytes))
	}
	var names []string
	for _, row := range c.State.Table.Rows() {
		if row.Categories()&CategoryNamed(c.Args[2]) != 0 {
			names = append(names, row.Name)
		}
	}
	c.Reply.Bulks(names)
}
