package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// watches counts the changes to every watched key, and remembers for each
// watcher the counts at which it began. So a write costs the same however many
// clients watch its key.
type watches struct {
	keys     [limits.Databases]*datastructs.Dict[watchedKey]
	watchers *datastructs.Dict[watcher] // by ticket
	bytes    int64
}

type watchedKey struct {
	watchers int
	changes  uint64
}

type watcher struct {
	id    ticket.ID
	calls int
	// seen holds the count of changes under the key's name, prefixed by one
	// byte for its database. Snapshots share it, so it is cloned to be changed.
	seen *datastructs.Dict[uint64]
}

func splitWatchName(name string) (db int, key string) { return int(name[0]), name[1:] }

func newWatches(seed datastructs.Seed) watches {
	w := watches{watchers: datastructs.NewDict[watcher](seed)}
	for db := range w.keys {
		w.keys[db] = datastructs.NewDict[watchedKey](seed)
	}
	return w
}

// WatchBytes estimates the memory that it takes for one client to watch some keys.
func WatchBytes(keys ...string) (bytes int64) {
	const entriesBytes = 128
	for _, key := range keys {
		bytes += entriesBytes + 2*int64(len(key))
	}
	return bytes
}

// WatchBytes estimates the memory that all watches take.
func (s *Keyspace) WatchBytes() int64 { return s.watches.bytes }

// Watch adds keys to those watched under a ticket.
func (v *View) Watch(id ticket.ID, keys []string) {
	w := &v.space.watches
	next := watcher{id: id, calls: 1, seen: datastructs.NewDict[uint64](v.space.seed)}
	if old, found := w.watchers.Get(id.Key()); found {
		next.calls, next.seen = old.Value.calls+1, old.Value.seen.Clone()
	}
	for _, key := range keys {
		v.getForWrite(key) // a key that is already due must not count as a change later
		name := string([]byte{byte(v.DB)}) + key
		if _, again := next.seen.Get(name); !again {
			watched, _ := w.keys[v.DB].Get(key)
			watched.Value.watchers++
			w.keys[v.DB].Put(key, "", watched.Value)
			next.seen.Put(name, "", watched.Value.changes)
			w.bytes += WatchBytes(key)
		}
	}
	w.watchers.Put(id.Key(), "", next)
}

// WatchHolds reports that no key watched under a ticket has changed, expired or lost a field.
// calls is how often the client has called Watch: if fewer calls are on record,
// some were lost or dropped, and nothing is known about their keys.
func (v *View) WatchHolds(id ticket.ID, calls int) bool {
	w := &v.space.watches
	record, found := w.watchers.Get(id.Key())
	if !found || record.Value.calls != calls {
		return false
	}
	for seen := range record.Value.seen.All() {
		db, key := splitWatchName(seen.Key())
		watched, _ := w.keys[db].Get(key)
		value := v.space.dbs[db].get(key)
		if watched.Value.changes != seen.Value || v.HasExpired(value.Deadline) || v.HasExpired(fieldTimersOf(value.Object).first) {
			return false
		}
	}
	return true
}

// WatchIsBroken reports whether a ticket has a watch on record, which no longer holds.
func (v *View) WatchIsBroken(id ticket.ID) bool {
	record, found := v.space.watches.watchers.Get(id.Key())
	return found && !v.WatchHolds(id, record.Value.calls)
}

// Unwatch forgets a ticket.
func (s *Keyspace) Unwatch(id ticket.ID) {
	record, found := s.watches.watchers.Delete(id.Key())
	if !found {
		return
	}
	for seen := range record.Value.seen.All() {
		db, key := splitWatchName(seen.Key())
		s.watches.bytes -= WatchBytes(key)
		keys := s.watches.keys[db]
		if watched, _ := keys.Get(key); watched.Value.watchers > 1 {
			keys.Update(watched, watchedKey{watched.Value.watchers - 1, watched.Value.changes})
		} else {
			keys.Delete(key)
		}
	}
}

// WatchesOf returns the tickets of one incarnation that are watching keys.
func (s *Keyspace) WatchesOf(incarnation ticket.Incarnation) []ticket.ID {
	var ids []ticket.ID
	for record := range s.watches.watchers.All() {
		if record.Value.id.Incarnation == incarnation {
			ids = append(ids, record.Value.id)
		}
	}
	return ids
}

// touch counts a change to a key, if that is watched.
func (s *Keyspace) touch(db int, key string) {
	if keys := s.watches.keys[db]; keys.Len() > 0 {
		if watched, found := keys.Get(key); found {
			s.saveWatches(db)
			keys.Update(watched, watchedKey{watched.Value.watchers, watched.Value.changes + 1})
		}
	}
}

// touchPresent touches each key watched in database db that contents has.
func (s *Keyspace) touchPresent(db int, contents *database) {
	for watched := range s.watches.keys[db].Clone().All() {
		if contents.get(watched.Key()).Exists() {
			s.touch(db, watched.Key())
		}
	}
}

func (w *watches) clone() watches {
	clone := watches{watchers: w.watchers.Clone()}
	for db, keys := range w.keys {
		clone.keys[db] = keys.Clone()
	}
	return clone
}

func (w *watches) encode(e *wire.Encoder) {
	for _, keys := range w.keys {
		e.Count(keys.Len())
		for watched := range keys.All() {
			e.Text(watched.Key())
			e.Int(int64(watched.Value.watchers))
			e.Uint(watched.Value.changes)
		}
	}
	e.Count(w.watchers.Len())
	for record := range w.watchers.All() {
		record.Value.id.Encode(e)
		e.Int(int64(record.Value.calls))
		e.Count(record.Value.seen.Len())
		for seen := range record.Value.seen.All() {
			db, key := splitWatchName(seen.Key())
			e.Uint(uint64(db))
			e.Text(key)
			e.Uint(seen.Value)
		}
	}
}

func (w *watches) decode(d *wire.Decoder, seed datastructs.Seed) {
	for _, keys := range w.keys {
		for range d.Items() {
			keys.Put(d.Text(), "", watchedKey{watchers: int(d.Int()), changes: d.Uint()})
		}
	}
	for range d.Items() {
		record := watcher{id: ticket.Decode(d), calls: int(d.Int()), seen: datastructs.NewDict[uint64](seed)}
		for range d.Items() {
			db, key := byte(d.Below(limits.Databases)), d.Text()
			w.bytes += WatchBytes(key)
			record.seen.Put(string([]byte{db})+key, "", d.Uint())
		}
		w.watchers.Put(record.id.Key(), "", record)
	}
}
