package lock

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Check reports whether a token holds a lock.
func (t *Table) Check(name string, token Token, at *logical.Instant) bool {
	grant := t.grantOf(name, token)
	return grant != nil && !at.Passed(grant.Deadline)
}

// Claims returns a lock's holders, oldest first, and its waiters, in the order
// of the queue. The claims must not be changed.
func (t *Table) Claims(name string, at *logical.Instant) (holders, waiters []*Claim) {
	for c := range claimsIn(t.turns, name) {
		switch {
		case at.Passed(c.Deadline):
		case c.IsWaiting():
			waiters = append(waiters, c)
		default:
			holders = append(holders, c)
		}
	}
	return holders, waiters
}

// Scan visits the names of locks in use, as datastructs.Dict.Scan visits keys.
func (t *Table) Scan(cursor uint64, count int, at *logical.Instant, visit func(name string)) (next uint64) {
	return t.usage.Scan(cursor, count, func(entry datastructs.Entry[usage]) {
		name := entry.Key()
		last := t.lockDeadlines.At(t.lockDeadlines.Search(func(c *Claim) bool { return c.Name > name }) - 1)
		if !at.Passed(last.Deadline) {
			visit(name)
		}
	})
}
