package lock

import (
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// ReleaseAfter leaves a hold to run out in millis, and reports whether the owner
// has it. That may shorten the lease, unless the grant has other holds, which rely
// on it. A token, unless it is AnyToken, restricts it to that grant.
func (t *Table) ReleaseAfter(name, owner, holdID string, token Token, millis int64, at *logical.Instant) bool {
	t.begin(at, name)
	grant := t.claimOf(name, owner)
	if grant == nil || grant.IsWaiting() || (token != AnyToken && token != grant.Token) {
		return false
	}
	if _, found := t.holds.Get(hold{grant.Token, name, holdID}); !found {
		return false
	}
	end := at.Now.Add(millis)
	next := grant.extended(end)
	if grant.Holds == 1 {
		next.Deadline = end
	}
	t.replace(grant, next)
	return true
}
