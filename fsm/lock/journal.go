package lock

import "github.com/latchkey-kv/latchkey/datastructs"

// journal is what it takes to put a Table back as it was at Begin.
type journal struct {
	isOpen      bool
	claims      datastructs.Log[claimChange]
	holds       datastructs.Log[holdChange]
	lastToken   Token
	lastArrival uint64
	observer    Observer
}

// claimChange is one claim that has taken the place of another. Either may be nil.
type claimChange struct{ old, next *Claim }

type holdChange struct {
	hold
	added bool
}

// Begin starts a transaction, which Commit or Rollback must end before any snapshot.
// Until then its events go to another observer.
func (t *Table) Begin(observer Observer) {
	j := &t.journal
	j.isOpen, j.lastToken, j.lastArrival = true, t.lastToken, t.lastArrival
	j.observer, t.observer = t.observer, observer
}

// Commit lets the changes since Begin stand.
func (t *Table) Commit() {
	j := &t.journal
	j.isOpen, t.observer = false, j.observer
	j.claims.Clear()
	j.holds.Clear()
}

// Rollback takes back the changes since Begin, and tells no observer. The tokens
// that were granted meanwhile will be granted again, so nobody may have seen them.
func (t *Table) Rollback() {
	j := &t.journal
	j.isOpen, t.lastToken, t.lastArrival = false, j.lastToken, j.lastArrival
	for c := range j.claims.Backward() {
		if c.next != nil {
			t.remove(c.next)
		}
		if c.old != nil {
			t.add(new(*c.old)) // add writes to its claim, and a snapshot may be reading this one
		}
	}
	for h := range j.holds.Backward() {
		if h.added {
			t.removeHold(h.hold)
		} else {
			t.addHold(h.hold)
		}
	}
	t.Commit()
}

func (t *Table) record(old, next *Claim) {
	if t.journal.isOpen {
		*t.journal.claims.Add() = claimChange{old, next}
	}
}

func (t *Table) recordHold(h hold, added bool) {
	if t.journal.isOpen {
		*t.journal.holds.Add() = holdChange{h, added}
	}
}
