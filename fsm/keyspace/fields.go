package keyspace

import (
	"cmp"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// The fields of a hash expire in the same two phases as keys do. A field that is due stays in its
// hash until it is swept, so a read looks through datastructs.LiveHash, and a write first sweeps the
// fields that it names, in EditFields. A hash with no field left to see is a key that has expired.

// FieldsExpired is the event of a hash from which fields have been swept.
const FieldsExpired Event = "hexpired"

// timedHash is a hash that has deadlines on fields, with the first of them.
type timedHash struct {
	first logical.Time
	key   string
}

func compareTimedHashes(a, b timedHash) int {
	if a.first != b.first {
		return cmp.Compare(a.first, b.first)
	}
	return strings.Compare(a.key, b.key)
}

// fieldTimers sums up the deadlines on an object's fields. It is zero for all but a hash that has some.
type fieldTimers struct {
	first logical.Time
	count int
}

func fieldTimersOf(object Object) (timers fieldTimers) {
	if hash, isHash := object.(*datastructs.Hash); isHash {
		_, timers.first = hash.FirstDue()
		timers.count = hash.TimedLen()
	}
	return timers
}

// endOf returns when a key is gone: at its own deadline, or at its last field's.
func endOf(e entry) logical.Time {
	if e.Value == nil || e.Value.tag != tagHash {
		return deadlineOf(e)
	}
	return logical.Earliest(deadlineOf(e), e.Value.object.(*datastructs.Hash).End())
}

// Live returns the fields of a hash that are in the view.
func (v *View) Live(hash *datastructs.Hash) datastructs.LiveHash {
	if v.space.holdsExpiry {
		return hash.Whole()
	}
	return hash.Live(v.at)
}

// EditFields is Hash.Edit for a command that names the fields which it uses: the first of args,
// and from there each step-th. None of them is due in the hash that it returns, but others may be.
func (v *View) EditFields(key string, event Event, args []string, step int) (hash *datastructs.Hash, ok bool) {
	hash, ok = Hash.Edit(v, key, FieldsExpired)
	if ok && v.HasExpired(v.edit.timers.first) {
		before := hash.Len()
		for item := range slices.Chunk(args, step) {
			if v.HasExpired(hash.Deadline(item[0])) {
				hash.Delete(item[0])
			}
		}
		if swept := before - hash.Len(); swept > 0 {
			v.space.observer.FieldsExpired(swept)
			return Hash.Edit(v, key, event)
		}
	}
	v.edit.event = event
	return hash, ok
}

// sweepFields removes up to limit fields of a hash that has some due, and returns how much of the
// limit that took. If the whole key has expired, it goes in one step.
func (s *Keyspace) sweepFields(db int, key string, at *logical.Instant, limit int) (swept int) {
	view := s.View(db, at)
	if !view.getForWrite(key).Exists() {
		return 1
	}
	hash, _ := Hash.Edit(&view, key, FieldsExpired)
	for field, deadline := hash.FirstDue(); swept < limit && at.Passed(deadline); field, deadline = hash.FirstDue() {
		hash.Delete(field)
		swept++
	}
	s.observer.FieldsExpired(swept)
	view.Settle()
	return swept
}

// expireEmptied removes a hash whose fields are all due.
func (s *Keyspace) expireEmptied(db int, key string) {
	old := s.remove(db, key)
	s.discard(old)
	s.observer.FieldsExpired(old.Object.Len())
	s.changed(db, key, ClassHash, FieldsExpired)
	s.changed(db, key, ClassGeneric, Deleted)
}

// retime follows a change to a key, and gives the key its new place among the database's timed hashes.
// A key that is to have a place must be in the database.
func (s *Keyspace) retime(db *database, key string, from, to logical.Time) {
	if from == to {
		return
	}
	if from != logical.Never {
		old, _ := db.timedHashes.Delete(timedHash{from, key})
		if s.journal != nil {
			s.journal.others.Add(0, func() { db.timedHashes.Put(old) })
		}
	}
	if to != logical.Never {
		stored, _ := db.keys.Get(key)
		next := timedHash{to, stored.Key()}
		db.timedHashes.Put(next)
		if s.journal != nil {
			s.journal.others.Add(0, func() { db.timedHashes.Delete(next) })
		}
	}
}

func (db *database) firstTimedHash() timedHash {
	first, _ := db.timedHashes.First()
	return first
}

// countEmptied counts the hashes that have not expired as keys but whose fields are all due,
// and those of them that have a deadline as keys.
func (v *View) countEmptied() (keys, expiring int) {
	db := v.db()
	for hash := range db.timedHashes.All() {
		if !v.HasExpired(hash.first) {
			break
		}
		if e, _ := db.keys.Get(hash.key); v.HasExpired(endOf(e)) && !v.HasExpired(deadlineOf(e)) {
			keys++
			if deadlineOf(e) != logical.Never {
				expiring++
			}
		}
	}
	return keys, expiring
}
