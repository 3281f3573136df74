package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// database keeps one table of keys, its TTL heap and its size in step. It ignores the time, and
// reports a change only to the journal, if it is given one.
type database struct {
	keys  *datastructs.Dict[*details]
	ttls  datastructs.TTLHeap
	bytes int64
}

func newDatabase(seed datastructs.Seed) *database {
	return &database{keys: datastructs.NewDict[*details](seed)}
}

func (db *database) get(key string) Value {
	if e, found := db.keys.Get(key); found {
		return valueOf(e)
	}
	return Value{}
}

func (db *database) put(key string, value Value, j *journal) (old Value) {
	stored, previous, replaced := db.keys.Put(key, value.text, detailsOf(value))
	if replaced {
		old = valueOf(previous)
	}
	db.setTimer(stored, previous, value.Deadline)
	if j != nil {
		j.saveKey(place{db, stored.Key()}, &old, &value)
	}
	db.bytes += value.Bytes(key) - old.Bytes(key)
	return old
}

// load is put for a database that is being decoded.
func (db *database) load(keys *datastructs.DictLoader[*details], key string, value Value) {
	stored, previous, replaced := keys.Put(key, value.text, detailsOf(value))
	if replaced {
		db.bytes -= valueOf(previous).Bytes(key)
	}
	db.setTimer(stored, previous, value.Deadline)
	db.bytes += value.Bytes(key)
}

// setTimer gives a new entry its deadline, in place of that of the entry that it has replaced.
func (db *database) setTimer(stored, previous entry, deadline logical.Time) {
	if timer := db.ttls.Set(timerOf(previous), stored.Key(), stored.Hash(), deadline); timer != nil {
		stored.Value.timer = timer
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
	db.bytes -= old.Bytes(key)
	return old
}
