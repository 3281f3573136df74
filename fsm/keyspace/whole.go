package keyspace

import "iter"

// Item is a key of any database, with its value.
type Item struct {
	DB    int
	Key   string
	Value Value
}

// Len returns the number of keys, with those that are due but not yet swept.
func (s *Snapshot) Len() (keys int) {
	for _, db := range s.dbs {
		keys += db.Len()
	}
	return keys
}

// All yields the keys that Len counts.
func (s *Snapshot) All() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for db, keys := range s.dbs {
			for e := range keys.All() {
				if !yield(Item{db, e.Key(), valueOf(e)}) {
					return
				}
			}
		}
	}
}

// Replace drops every key, and takes those of another Keyspace, which must not
// be used again. The time that it takes does not depend on the size of either.
func (s *Keyspace) Replace(other *Keyspace) {
	s.epoch = max(s.epoch, other.epoch) + 1 // a snapshot of other may share its objects
	for index, db := range other.dbs {
		s.touchPresent(index, db)
		s.Flush(index)
		s.dbs[index] = db
	}
}
