package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// database keeps one table of keys, its TTL heap and its size in step. It pays
// no heed to the time, and tells nobody of a change.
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

func (db *database) put(key string, value Value) (old Value) {
	stored, previous, replaced := db.keys.Put(key, value.text, detailsOf(value))
	var timer *datastructs.Timer
	if replaced {
		old = valueOf(previous)
		if old.Deadline != logical.Never {
			timer = previous.Value.timer
		}
	}
	switch {
	case value.Deadline == logical.Never && timer != nil:
		db.ttls.Remove(timer)
	case timer != nil:
		timer.Key, stored.Value.timer = stored.Key(), timer
		db.ttls.Move(timer, value.Deadline)
	case value.Deadline != logical.Never:
		stored.Value.timer = db.ttls.Add(stored.Key(), value.Deadline)
	}
	db.bytes += value.Bytes(key) - old.Bytes(key)
	return old
}

func (db *database) remove(key string) (old Value) {
	e, found := db.keys.Delete(key)
	if !found {
		return Value{}
	}
	old = valueOf(e)
	if old.Deadline != logical.Never {
		db.ttls.Remove(e.Value.timer)
	}
	db.bytes -= old.Bytes(key)
	return old
}
