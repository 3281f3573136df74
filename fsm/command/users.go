package command

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/acl"
)

// AdoptUsers makes a set of users current, unless none of them could change the users again.
// The users are on disk, so a restart would not mend that. The default user counts as able to
// log in, since a node can always be given a password file.
func (c *Call) AdoptUsers(users *acl.Users, err error) {
	if err != nil {
		c.Failf("ERR %v", err)
	}
	setUser := c.Table.Named("acl|setuser").Request([]string{"acl", "setuser"})
	if !slices.ContainsFunc(users.All(), func(u *acl.User) bool {
		return u.Enabled && (u.ID == acl.Default || u.NoPassword || len(u.Passwords) > 0) && u.Judge(&setUser) == nil
	}) {
		c.Fail("ERR that would leave no user who can log in and run ACL SETUSER: create one first")
	}
	c.State.Users = users
	c.State.Observer.UsersChanged(users)
}
