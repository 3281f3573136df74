package lock

import "github.com/latchkey-kv/latchkey/datastructs"

// Fork returns a copy for writes to go on in, in constant time. It counts as a write.
func (t *Table) Fork() *Table {
	return &Table{
		lastToken: t.lastToken, lastArrival: t.lastArrival, held: t.held, bytes: t.bytes, observer: t.observer,
		usage: t.usage.Clone(), holds: t.holds.Clone(), calls: t.calls.Clone(), keyedDeadlines: t.keyedDeadlines.Clone(),
		owners: t.owners.Clone(), turns: t.turns.Clone(), deadlines: t.deadlines.Clone(), lockDeadlines: t.lockDeadlines.Clone(),
	}
}

// Grants is who held which locks at one moment. It may be read while writes go on.
type Grants struct{ owners *datastructs.Tree[*Claim] }

// Grants freezes one of the table's trees, and so costs later writes far less than Fork. It counts as a write.
func (t *Table) Grants() Grants { return Grants{t.owners.Clone()} }

// Adopt copies an owner's grant into a table that is used only to try renewals, unless that
// has it already. It returns the grant, or nil if there is none.
func (t *Table) Adopt(from Grants, name, owner string) *Claim {
	if adopted := t.claimOf(name, owner); adopted != nil {
		return adopted
	}
	grant, found := from.owners.Get(&Claim{Name: name, Owner: owner})
	if !found || grant.IsWaiting() {
		return nil
	}
	t.add(new(*grant))
	return grant
}
