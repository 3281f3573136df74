package lock

import "github.com/latchkey-kv/latchkey/datastructs"

// journal is what it takes to put a Table back as it was at Begin.
type journal struct {
	changes     datastructs.Journal
	lastToken   Token
	lastArrival uint64
	bytes       int64
	observer    Observer
}

// Begin starts a transaction, which Commit or Rollback must end before any snapshot.
// Until then its events go to another observer.
func (t *Table) Begin(observer Observer) {
	j := &t.journal
	j.lastToken, j.lastArrival, j.bytes, j.observer = t.lastToken, t.lastArrival, t.bytes, t.observer
	t.recording, t.observer = &j.changes, observer
}

// Commit lets the changes since Begin stand.
func (t *Table) Commit() {
	t.recording, t.observer = nil, t.journal.observer
	t.journal.changes.Clear()
}

// Rollback takes back the changes since Begin, and tells no observer. The tokens
// that were granted meanwhile will be granted again, so nobody may have seen them.
func (t *Table) Rollback() {
	j := &t.journal
	t.recording, t.observer = nil, j.observer
	t.lastToken, t.lastArrival = j.lastToken, j.lastArrival
	j.changes.Undo()
	t.bytes = j.bytes
}

// record notes that one claim has taken the place of another. Either may be nil.
func (t *Table) record(old, c *Claim) {
	if t.recording == nil {
		return
	}
	t.recording.Add(0, func() {
		if c != nil {
			t.remove(c)
		}
		if old != nil {
			t.add(new(*old)) // add writes to its claim, and a snapshot may be reading this one
		}
	})
}
