package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// database keeps one table of keys, its TTL heap and its size in step. It ignores the time, and
// reports a change only to the journal, if it is given one.
//
// A Value is too large for Go to keep in registers, so put takes a pointer and returns an entry.
// That takes a fifth off the time of a write.
type database struct {
	keys  *datastructs.Dict[*details]
	ttls  datastructs.TTLHeap
	bytes int64

	attached *attachments
	// timedHashes is kept by Keyspace.retime, since a hash's deadlines change in place.
	timedHashes *datastructs.Tree[timedHash]
}

func newDatabase(seed datastructs.Seed) *database {
	return &database{keys: datastructs.NewDict[*details](seed), timedHashes: datastructs.NewTree(compareTimedHashes)}
}

func (db *database) get(key string) Value {
	if e, found := db.keys.Get(key); found {
		return valueOf(e)
	}
	return Value{}
}

func (db *database) put(key string, value *Value, j *journal) (old entry, replaced bool) {
	stored, old, replaced := db.keys.Put(key, value.text, detailsOf(value))
	if j != nil {
		var before Value
		if replaced {
			before = valueOf(old)
		}
		j.saveKey(place{db, stored.Key()}, &before, value)
	}
	db.enter(stored, value.Deadline, old, replaced)
	return old, replaced
}

// load is put for a database that is being decoded.
func (db *database) load(keys *datastructs.DictLoader[*details], key string, value *Value) {
	stored, old, replaced := keys.Put(key, value.text, detailsOf(value))
	db.enter(stored, value.Deadline, old, replaced)
}

// enter gives a new entry its timer, and accounts for it.
func (db *database) enter(stored entry, deadline logical.Time, old entry, replaced bool) {
	if timer := db.ttls.Set(timerOf(old), stored.Key(), stored.Hash(), deadline); timer != nil {
		stored.Value.timer = timer
	}
	db.bytes += bytesOf(stored)
	if replaced {
		db.bytes -= bytesOf(old)
	}
}

func (db *database) remove(key string, j *journal) (old Value) {
	e, found := db.keys.Delete(key)
	if !found {
		return Value{}
	}
	old = valueOf(e)
	db.ttls.Remove(timerOf(e))
	if j != nil {
		j.saveKey(place{db, e.Key()}, &old, &Value{})
	}
	db.bytes -= bytesOf(e)
	return old
}
