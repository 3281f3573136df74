package lock

import (
	"iter"
	"slices"
)

// These reads are for people who look at the table. They show it as of the last sweep, and
// take no longer for the locks and holders that they leave out.

// Overview is the first claims on a lock. They must not be changed.
type Overview struct {
	// Holders are oldest first, and Waiters in the order of the queue.
	Holders, Waiters []*Claim
	// HolderCount and WaiterCount include those that are left out.
	HolderCount, WaiterCount int
}

// Overview returns at most so many of a lock's holders, and as many of its waiters.
func (t *Table) Overview(name string, most int) Overview {
	u := t.usageOf(name)
	o := Overview{HolderCount: int(u.holders), WaiterCount: int(u.waiters)}
	first := t.turns.Rank(&Claim{Name: name})
	for i := range min(o.HolderCount, most) {
		o.Holders = append(o.Holders, t.turns.At(first+i))
	}
	for i := range min(o.WaiterCount, most) {
		o.Waiters = append(o.Waiters, t.turns.At(first+o.HolderCount+i))
	}
	return o
}

// Names yields the names of the locks in use that are not less than one, in order.
func (t *Table) Names(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rank := t.turns.Rank(&Claim{Name: from}); rank < t.turns.Len(); {
			var last *Claim
			for c := range t.turns.Ascend(rank) {
				if last != nil && c.Name == last.Name {
					break // to search for the next name, past any number of claims on this one
				}
				if !yield(c.Name) {
					return
				}
				last = c
			}
			rank = t.turns.Search(func(c *Claim) bool { return c.Name > last.Name })
		}
	}
}

// WaitingCalls returns one claim of each call that is queued. They must not be changed.
func (t *Table) WaitingCalls() []*Claim { return slices.Collect(t.calls.All()) }

// Awaited returns all the names that a waiter has asked for at once, and nil for a holder.
// They must not be changed.
func (c *Claim) Awaited() []string {
	if c.wait == nil {
		return nil
	}
	return c.wait.names
}
