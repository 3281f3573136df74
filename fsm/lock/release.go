package lock

import (
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Release gives up one hold of an owner, or the place in which it waits for that
// hold, and reports whether there was one. A token, unless it is AnyToken,
// restricts it to that grant.
func (t *Table) Release(name, owner, holdID string, token Token, at *logical.Instant) bool {
	ch := t.begin(at, name)
	defer ch.serve()
	c := t.claimOf(name, owner)
	if c == nil {
		return false
	}
	if c.IsWaiting() {
		if token != AnyToken || c.wait.hold != holdID {
			return false
		}
		ch.endWait(c)
		return true
	}
	if token != AnyToken && token != c.Token {
		return false
	}
	if !t.removeHold(hold{c.Token, name, holdID}) {
		return false
	}
	if c.Holds == 1 {
		ch.end(c, Released)
	} else {
		rest := c.confirmed()
		rest.Holds--
		t.replace(c, rest)
	}
	return true
}

// Break ends the grant of a lock that has a token, or with AnyToken every one,
// and returns how many it ended.
func (t *Table) Break(name string, token Token, at *logical.Instant) (ended int) {
	ch := t.begin(at, name)
	defer ch.serve()
	if token == AnyToken {
		for c := t.first(name); c != nil && !c.IsWaiting(); c = t.first(name) {
			ch.end(c, Broken)
			ended++
		}
	} else if c := t.grantOf(name, token); c != nil {
		ch.end(c, Broken)
		ended++
	}
	return ended
}

// Cancel undoes a request whose caller cannot be told the outcome. It gives up
// the place that the call still has, or the grant that it created, unless the owner has since used
// that grant under any of its names: the owner then relies on all of them.
func (t *Table) Cancel(r Request, at *logical.Instant) {
	if r.Caller.Serial == 0 {
		return
	}
	ch := t.begin(at, r.Names...)
	defer ch.serve()
	var claims []*Claim
	for _, name := range r.Names {
		c := t.claimOf(name, r.Owner)
		if c == nil || c.caller != r.Caller {
			return
		}
		claims = append(claims, c)
	}
	if claims[0].IsWaiting() {
		ch.endWait(claims[0])
		return
	}
	for _, c := range claims {
		ch.end(c, Released)
	}
}

// HasWaiters reports whether any call of an incarnation is queued.
func (t *Table) HasWaiters(incarnation ticket.Incarnation) bool {
	for range t.callsOf(incarnation) {
		return true
	}
	return false
}

// DropWaiters takes every call of an incarnation out of its queues, and does not
// wake them. Its grants stay: their owners may have been told of them.
func (t *Table) DropWaiters(incarnation ticket.Incarnation, at *logical.Instant) {
	ch := t.begin(at)
	for _, waiter := range slices.Collect(t.callsOf(incarnation)) {
		ch.dequeue(waiter)
	}
	ch.serve()
}

func (t *Table) callsOf(incarnation ticket.Incarnation) iter.Seq[*Claim] {
	return func(yield func(*Claim) bool) {
		for c := range t.calls.Ascend(t.calls.Rank(&Claim{caller: ticket.ID{Incarnation: incarnation}})) {
			if c.caller.Incarnation != incarnation || !yield(c) {
				return
			}
		}
	}
}

// ReleaseAfter leaves a hold to run out in millis, and reports whether the owner
// has it. That may shorten the lease, unless the grant has other holds, which rely
// on it. A token, unless it is AnyToken, restricts it to that grant.
func (t *Table) ReleaseAfter(name, owner, holdID string, token Token, millis int64, at *logical.Instant) bool {
	t.begin(at, name)
	grant := t.claimOf(name, owner)
	if grant == nil || grant.IsWaiting() || (token != AnyToken && token != grant.Token) {
		return false
	}
	if _, found := t.holds.Get(hold{grant.Token, name, holdID}); !found {
		return false
	}
	end := at.Now.Add(millis)
	next := grant.extended(end)
	if grant.Holds == 1 {
		next.Deadline = end
	}
	t.replace(grant, next)
	return true
}
