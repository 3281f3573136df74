package keyspace

import (
	"iter"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Snapshot is a Keyspace frozen in time. It may be encoded while writes go on.
type Snapshot struct {
	notify  Class
	dbs     [limits.Databases]*datastructs.Dict[*details]
	bytes   int64
	watches watches

	attached [limits.Databases]*attachments
	feeds    feeds
}

// Snapshot freezes the keyspace in constant time. It counts as a write.
func (s *Keyspace) Snapshot() *Snapshot {
	s.epoch++
	frozen := &Snapshot{notify: s.Notify, bytes: s.Bytes(), watches: s.watches.clone(), feeds: slices.Clone(s.feeds)}
	for i, db := range s.dbs {
		frozen.dbs[i], frozen.attached[i] = db.keys.Clone(), db.attached.clone()
	}
	return frozen
}

// Encode writes the snapshot:
//
//	the classes of events to publish
//	for each database: a count, then for each key: key, deadline, tag, value
//	the watches
//	the memory accounted for, so that a digest covers that too
func (s *Snapshot) Encode(e *wire.Encoder) {
	e.Uint(uint64(s.notify))
	for _, keys := range s.dbs {
		e.Count(keys.Len())
		for entry := range keys.All() {
			e.Text(entry.Key())
			encodeValue(e, valueOf(entry))
		}
	}
	s.watches.encode(e)
	e.Int(s.bytes)
}

// Decode fills a Keyspace that is empty with what Snapshot.Encode wrote.
func (s *Keyspace) Decode(d *wire.Decoder) {
	s.Notify = Class(d.Uint())
	for _, db := range s.dbs {
		keys := db.keys.Loader()
		for range d.TransientItems() {
			key, value := d.Text(), s.decodeValue(d)
			db.load(keys, key, &value)
			if first := fieldTimersOf(value.Object).first; first != logical.Never {
				db.timedHashes.Put(timedHash{first, strings.Clone(key)})
			}
		}
		keys.Finish()
	}
	s.watches.decode(d, s.seed)
	d.Int() // the memory has been accounted for again
}

func encodeValue(e *wire.Encoder, value Value) {
	e.Int(int64(value.Deadline))
	if value.Object == nil {
		e.Uint(uint64(tagText))
		e.Text(value.text)
		return
	}
	if stream, isStream := value.Object.(*datastructs.Stream); isStream && stream.HasExtras() {
		e.Uint(uint64(tagStreamWithExtras))
		stream.Encode(e)
		stream.EncodeExtras(e)
		return
	}
	e.Uint(uint64(value.Kind.tag))
	value.Object.Encode(e)
}

func (s *Keyspace) decodeValue(d *wire.Decoder) Value {
	value := Value{Kind: String.Kind, Deadline: logical.Time(d.Int()), epoch: s.epoch}
	switch tag := tag(d.Below(int(tagCount))); {
	case tag == tagText:
		value.text = d.Text()
	case kinds[tag] == nil:
		d.Failf("a value has the unknown type %d", tag)
	default:
		value.Kind = kinds[tag]
		value.Object = value.Kind.decode(d, s.seed)
		if tag == tagStreamWithExtras {
			value.Object.(*datastructs.Stream).DecodeExtras(d)
		}
		value.Object.TakeChanged()
	}
	return value
}

// Item is a key of any database, with its value.
type Item struct {
	DB    int
	Key   string
	Value Value
}

// Describe adds the key to a backup.
func (item Item) Describe(chunker *backup.Chunker, at *logical.Instant) {
	key := backup.Key{DB: item.DB, Name: item.Key}
	if item.Value.Deadline != logical.Never {
		key.Deadline = at.Unix(item.Value.Deadline)
	}
	chunker.Key(key)
	item.Value.Describe(at, chunker)
}

// Len returns the number of keys, with those that are due but not yet swept. It leaves out
// attached keys, which nothing would delete in a copy that lacks their grants.
func (s *Snapshot) Len() (keys int) {
	for db := range s.dbs {
		keys += s.dbs[db].Len() - s.attached[db].len()
	}
	return keys
}

// All yields the keys that Len counts.
func (s *Snapshot) All() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for db, keys := range s.dbs {
			for e := range keys.All() {
				if !s.attached[db].has(e.Key()) && !yield(Item{db, e.Key(), valueOf(e)}) {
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
		s.replaceDatabase(index, db, restored)
	}
}
