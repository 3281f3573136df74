package keyspace

import (
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// smallJournalBytes is the size up to which a journal notes every change.
	smallJournalBytes = 256 * limits.KiB
	// savedKeyBytes is the size of a savedKey.
	savedKeyBytes = 96
	// draft marks an object in journal.objects that was made after Begin, and that only its key refers to.
	// Its changes need no undoing.
	draft = -1
)

// journal is what it takes to put a Keyspace back as it was at Begin.
//
// While it is small it notes every change, which is cheapest. From then on it must
// not grow with changes that repeat, so it notes each key once, and lets an object be changed in place
// only until its undo log is larger than the object. The object is then cloned, and the clone is
// changed instead. Which of the two happens depends on when a replica took its snapshots, so no result
// may depend on it.
type journal struct {
	keys      datastructs.Log[savedKey]
	keysBytes int64
	// others undoes all else: edits in place, flushes, swaps, attachments, and changes to WATCH and feeds.
	others datastructs.Journal

	// These are nil while the journal is small.
	saved   map[place]struct{}
	objects map[Object]int64 // the bytes of each one's undo log, or draft

	savedDatabases, savedFeeds bool
	savedWatches               [limits.Databases]bool
	timersStarted              int
	observer                   Observer
}

type place struct {
	db  *database
	key string
}

// savedKey is what a key held before a change, and how large its database was.
type savedKey struct {
	place
	old     Value
	dbBytes int64
	// edited means that the key kept its object, which was changed in place.
	edited bool
}

// Begin starts a transaction, which Commit or Rollback must end before any snapshot,
// sweep or change of watchers. Until then its events go to another observer.
func (s *Keyspace) Begin(observer Observer) {
	s.journal = &s.idleJournal
	s.journal.timersStarted = s.timersStarted
	s.journal.observer, s.observer = s.observer, observer
}

// Commit lets the changes since Begin stand.
func (s *Keyspace) Commit() {
	j := s.journal
	s.journal, s.observer = nil, j.observer
	if j.saved != nil {
		j.saved, j.objects = nil, nil
	}
	j.keys.Clear()
	j.keysBytes = 0
	j.others.Clear()
	j.savedDatabases, j.savedFeeds, j.savedWatches = false, false, [limits.Databases]bool{}
}

// Rollback takes back the changes since Begin, and tells no observer.
func (s *Keyspace) Rollback() {
	j := s.journal
	j.others.Undo()
	for saved := range j.keys.Backward() {
		switch {
		case saved.edited:
		case saved.old.Exists():
			saved.db.put(saved.key, &saved.old, nil)
		default:
			saved.db.remove(saved.key, nil)
		}
		saved.db.bytes = saved.dbBytes
	}
	s.timersStarted = j.timersStarted
	s.Commit()
}

// saveKey notes that a key has gone from one value to the next. The database must not
// have accounted for that yet.
func (j *journal) saveKey(at place, old, next *Value) {
	replacesObject := old.Object != nil && old.Object != next.Object
	if j.isLarge() && mayRepeat(old, next) && !j.isFirst(at) {
		if replacesObject { // a replaced object is gone for good, whereas a removed one may have been renamed
			delete(j.objects, old.Object)
		}
		return
	}
	saved := j.keys.Add()
	saved.place, saved.old, saved.dbBytes = at, *old, at.db.bytes
	j.keysBytes += int64(savedKeyBytes + len(at.key) + len(old.text))
	if replacesObject {
		j.keysBytes += old.Object.Bytes()
	}
}

// mayRepeat reports whether a change is worth looking for among the earlier ones. Making or removing a
// key with a short text is not: the script pays about as much for the event as the journal takes,
// so its budget bounds the journal.
func mayRepeat(old, next *Value) bool {
	return (old.Exists() && next.Exists()) || len(old.text)+len(next.text) > savedKeyBytes
}

func (j *journal) isFirst(at place) bool {
	before := len(j.saved)
	j.saved[at] = struct{}{}
	return len(j.saved) > before
}

// saveSize notes the size of a database in which an object is about to be edited.
func (j *journal) saveSize(db *database) {
	if last := j.keys.Len() - 1; last < 0 || j.keys.At(last).db != db {
		saved := j.keys.Add()
		saved.db, saved.dbBytes, saved.edited = db, db.bytes, true
		j.keysBytes += savedKeyBytes
	}
}

func (j *journal) isLarge() bool {
	if j.saved == nil && j.keysBytes+j.others.Bytes() > smallJournalBytes {
		j.saved, j.objects = map[place]struct{}{}, map[Object]int64{}
	}
	return j.saved != nil
}

// outweighs reports whether an object's undo log has grown larger than a copy would be.
func (j *journal) outweighs(object Object) bool {
	return j != nil && j.isLarge() && j.objects[object] > object.Bytes()
}

// addDraft notes an object that has just been made and stored.
func (j *journal) addDraft(object Object) {
	if j != nil && j.isLarge() {
		j.objects[object] = draft
	}
}

// beginEdit has a stored object record its changes, unless it is a draft.
func (j *journal) beginEdit(db *database, e *edit) {
	if j.objects != nil && j.objects[e.value.Object] == draft {
		return
	}
	j.saveSize(db)
	e.recorded, e.journalBytes = true, j.others.Bytes()
	e.value.Object.Record(&j.others)
}

func (j *journal) endEdit(e *edit) {
	e.value.Object.Record(nil)
	if j.objects != nil {
		j.objects[e.value.Object] += j.others.Bytes() - e.journalBytes
	}
}

// saveDatabases comes before a change to which database has which number.
func (s *Keyspace) saveDatabases() {
	if j := s.journal; j != nil && !j.savedDatabases {
		dbs := s.dbs
		j.savedDatabases = true
		j.others.Add(0, func() { s.dbs = dbs })
	}
}

// saveFeeds comes before the feeds count more entries.
func (s *Keyspace) saveFeeds() {
	if j := s.journal; j != nil && !j.savedFeeds {
		feeds := slices.Clone(s.feeds)
		j.savedFeeds = true
		j.others.Add(0, func() { s.feeds = feeds })
	}
}

// saveWatches comes before a change to the watched keys of a database.
func (s *Keyspace) saveWatches(db int) {
	if j := s.journal; j != nil && !j.savedWatches[db] {
		keys := s.watches.keys[db].Clone()
		j.savedWatches[db] = true
		j.others.Add(0, func() { s.watches.keys[db] = keys })
	}
}
