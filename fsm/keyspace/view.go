package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// PrefetchLen is the most keys that one call of Prefetch looks at.
const PrefetchLen = datastructs.PrefetchLen

// randomKeyDraws is how often Random draws a key that has expired before it
// goes through the table for one that has not.
const randomKeyDraws = 32

// View is one database as one command sees it, at one instant. Keys whose
// deadlines have passed are not in it, whether or not they have been swept. Nor are hashes
// whose fields are all due.
//
// The methods in this file change nothing, so reads may run side by side.
type View struct {
	// DB is the number of the database.
	DB int

	space *Keyspace
	at    *logical.Instant
	edit  edit
}

// View returns a View of a database.
func (s *Keyspace) View(db int, at *logical.Instant) View {
	return View{DB: db, space: s, at: at}
}

// Get returns the value of a key, or the zero Value.
func (v *View) Get(key string) Value {
	e, found := v.db().keys.Get(key)
	if !found || v.HasExpired(endOf(e)) {
		return Value{}
	}
	return valueOf(e)
}

// HasExpired reports whether what has this deadline is gone.
func (v *View) HasExpired(deadline logical.Time) bool {
	return !v.space.holdsExpiry && v.at.Passed(deadline)
}

// Prefetch speeds up the use of some keys that is about to follow, as datastructs.Dict.Prefetch
// does. A string that is no key does no harm.
func (v *View) Prefetch(count int, key func(i int) string) { v.db().keys.Prefetch(count, key) }

// Len returns the number of keys, and of those that have a deadline.
func (v *View) Len() (keys, expiring int) {
	db := v.db()
	due := v.space.countDue(db, v.at)
	emptied, emptiedExpiring := v.countEmptied()
	return db.keys.Len() - due - emptied, db.ttls.Len() - due - emptiedExpiring
}

// Scan visits about count keys from a cursor, as datastructs.Dict.Scan does.
func (v *View) Scan(cursor uint64, count int, visit func(key string, value Value)) (next uint64) {
	return v.db().keys.Scan(cursor, count, func(e entry) {
		if !v.HasExpired(endOf(e)) {
			visit(e.Key(), valueOf(e))
		}
	})
}

// Random returns some key. draw must return a number from 0 to n-1.
func (v *View) Random(draw func(n int) int) (key string, found bool) {
	keys := v.db().keys
	for range min(keys.Len(), randomKeyDraws) {
		if e := keys.At(draw(keys.Len())); !v.HasExpired(endOf(e)) {
			return e.Key(), true
		}
	}
	for e := range keys.All() {
		if !v.HasExpired(endOf(e)) {
			return e.Key(), true
		}
	}
	return "", false
}

func (v *View) db() *database { return v.space.dbs[v.DB] }
