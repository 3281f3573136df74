package keyspace

import (
	"cmp"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// attachmentBytes is what it takes to attach a key, beside a copy of its name.
const attachmentBytes = 128

// Grant names the grant of a lock. The keyspace knows nothing else of locks.
type Grant struct {
	Token int64
	Lock  string
}

// attachments says which keys of a database end with which grants. It belongs to the
// contents of the database, and so is flushed and swapped with them. nil is empty.
type attachments struct {
	byKey   *datastructs.Dict[Grant]
	byGrant *datastructs.Tree[attachment]
	bytes   int64
}

type attachment struct {
	Grant
	key string
}

func compareAttachments(a, b attachment) int {
	if a.Token != b.Token {
		return cmp.Compare(a.Token, b.Token)
	}
	return cmp.Or(strings.Compare(a.Lock, b.Lock), strings.Compare(a.key, b.key))
}

// Attach ties a key to a grant, in place of any other, and reports whether the key exists.
// The key stays attached until it is deleted. The keyspace keeps the grant's string.
func (v *View) Attach(key string, grant Grant) bool {
	if !v.getForWrite(key).Exists() {
		return false
	}
	v.space.setGrant(v.db(), key, grant)
	return true
}

// DeleteAttached deletes the keys of a grant, in all databases.
func (s *Keyspace) DeleteAttached(grant Grant, at *logical.Instant) {
	for index, db := range s.dbs {
		view := s.View(index, at)
		for key, found := db.attached.firstOf(grant); found; key, found = db.attached.firstOf(grant) {
			view.Delete(key)
		}
	}
}

// remove takes a key out of a database for good.
func (s *Keyspace) remove(index int, key string) Value {
	db := s.dbs[index]
	if db.attached != nil {
		s.setGrant(db, key, Grant{})
	}
	old := db.remove(key, s.journal)
	s.retime(db, key, fieldTimersOf(old.Object).first, logical.Never)
	return old
}

// setGrant attaches a key, or with the zero Grant detaches it.
func (s *Keyspace) setGrant(db *database, key string, grant Grant) {
	old := db.attached.grantOf(key)
	if old == grant {
		return
	}
	if s.journal != nil {
		key := strings.Clone(key)
		s.journal.others.Add(len(key), func() { db.setGrant(key, old, s.seed) })
	}
	db.setGrant(key, grant, s.seed)
}

func (db *database) setGrant(key string, grant Grant, seed datastructs.Seed) {
	if db.attached == nil {
		db.attached = &attachments{byKey: datastructs.NewDict[Grant](seed), byGrant: datastructs.NewTree(compareAttachments)}
	}
	a, bytes := db.attached, int64(attachmentBytes+len(key))
	if old, found := a.byKey.Delete(key); found {
		a.byGrant.Delete(attachment{old.Value, key})
		a.bytes -= bytes
	}
	if grant != (Grant{}) {
		stored, _, _ := a.byKey.Put(key, "", grant)
		a.byGrant.Put(attachment{grant, stored.Key()})
		a.bytes += bytes
	}
}

func (a *attachments) grantOf(key string) Grant {
	if a == nil {
		return Grant{}
	}
	e, _ := a.byKey.Get(key)
	return e.Value
}

func (a *attachments) has(key string) bool { return a.grantOf(key) != Grant{} }

func (a *attachments) firstOf(grant Grant) (key string, found bool) {
	if a != nil {
		for first := range a.byGrant.Ascend(a.byGrant.Rank(attachment{Grant: grant})) {
			return first.key, first.Grant == grant
		}
	}
	return "", false
}

func (a *attachments) len() int {
	if a == nil {
		return 0
	}
	return a.byGrant.Len()
}

func (a *attachments) clone() *attachments {
	if a.len() == 0 {
		return nil
	}
	return &attachments{a.byKey.Clone(), a.byGrant.Clone(), a.bytes}
}

// EncodeAttachments writes, for each database: a count, then for each attached key: token, lock, key.
func (s *Snapshot) EncodeAttachments(e *wire.Encoder) {
	for _, attached := range s.attached {
		e.Count(attached.len())
		if attached == nil {
			continue
		}
		for a := range attached.byGrant.All() {
			e.Int(a.Token)
			e.Text(a.Lock)
			e.Text(a.key)
		}
	}
}

// DecodeAttachments reads what EncodeAttachments wrote, once the keys have been decoded.
func (s *Keyspace) DecodeAttachments(d *wire.Decoder) {
	var grant Grant // a grant's keys share one copy of its lock's name
	for _, db := range s.dbs {
		for range d.Items() {
			grant.Token = d.Int()
			if lock := d.Text(); lock != grant.Lock {
				grant.Lock = strings.Clone(lock)
			}
			if key := d.Text(); db.get(key).Exists() {
				db.setGrant(key, grant, s.seed)
			} else {
				d.Failf("a key that is not there is attached to a grant")
			}
		}
	}
}
