package lock

import (
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// change is one write to a Table. Removing a claim grants nothing by itself: it
// marks the lock, and serve then goes through the marked ones. So whatever is
// removed together is all gone before anybody is granted.
type change struct {
	*Table
	at *logical.Instant
	// budget is how many more claims that are over may be removed.
	budget int
	marked []string
}

// begin starts a write to some locks, and brings them up to date.
func (t *Table) begin(at *logical.Instant, names ...string) *change {
	ch := &change{Table: t, at: at, budget: math.MaxInt}
	for _, name := range names {
		ch.removeExpired(name)
	}
	ch.serve()
	return ch
}

// NextDeadline returns the first end of a lease or a wait, or logical.Never.
func (t *Table) NextDeadline() logical.Time {
	if c, found := t.deadlines.First(); found {
		return c.Deadline
	}
	return logical.Never
}

// Sweep removes about limit claims that are over, and serves their queues. It also removes
// all the grants with keys that are over, since no command may find their keys any more.
func (t *Table) Sweep(at *logical.Instant, limit int) {
	t.sweep(t.keyedDeadlines, at, math.MaxInt)
	t.sweep(t.deadlines, at, limit)
}

func (t *Table) sweep(deadlines *datastructs.Tree[*Claim], at *logical.Instant, limit int) {
	ch := change{Table: t, at: at, budget: limit}
	for ch.budget > 0 {
		first, found := deadlines.First()
		if !found || !at.Passed(first.Deadline) {
			return
		}
		ch.removeExpired(first.Name)
		ch.serve()
	}
}

// removeExpired removes the claims on a name that are over, as far as the budget goes.
func (ch *change) removeExpired(name string) {
	for ch.budget > 0 && ch.at.Passed(ch.NextDeadline()) {
		c := firstIn(ch.lockDeadlines, name)
		switch {
		case c == nil || !ch.at.Passed(c.Deadline):
			return
		case c.IsWaiting():
			ch.budget -= len(c.wait.names)
			ch.endWait(c)
		default:
			ch.budget -= c.Holds
			ch.end(c, Expired)
		}
	}
}

// serve grants every waiter that the changes so far have cleared the way for.
func (ch *change) serve() {
	for len(ch.marked) > 0 {
		name := ch.marked[0]
		ch.marked = ch.marked[1:]
		ch.removeExpired(name)
		if waiter := ch.head(name); waiter != nil && ch.isNext(waiter) {
			ch.dequeue(waiter)
			w := waiter.wait
			token := ch.grant(*waiter, w.names, w.hold, w.ttlMillis, w.origin)
			ch.observer.Woken(waiter.caller, int64(token))
		}
	}
}

// isNext reports whether a waiter can be granted now. A waiter that has timed out, but that the budget
// did not allow to be removed, blocks its queue until the next sweep.
func (ch *change) isNext(waiter *Claim) bool {
	if ch.at.Passed(waiter.Deadline) {
		return false
	}
	for _, name := range waiter.wait.names {
		ch.removeExpired(name)
		if ch.head(name).wait != waiter.wait || !ch.hasRoom(name, waiter.Mode) {
			return false
		}
	}
	return true
}

// hasRoom reports whether a lock's holders leave room for one more, of a mode.
func (t *Table) hasRoom(name string, mode Mode) bool {
	holders := t.usageOf(name).holders
	if mode == Shared && holders > 0 {
		return t.first(name).Mode == Shared
	}
	return holders == 0 || Mode(holders) < mode
}

// grant gives the names to the owner of a claim, under a new token.
func (ch *change) grant(like Claim, names []string, holdID string, ttlMillis int64, origin Origin) Token {
	waited := int64(ch.at.Now - like.Since)
	ch.lastToken++
	like.Token, like.Holds, like.wait = ch.lastToken, 1, nil
	like.Since, like.Deadline = ch.at.Now, ch.at.Now.Add(ttlMillis)
	for _, name := range names {
		c := like
		c.Name = name
		ch.add(&c)
		ch.addHold(hold{c.Token, c.Name, holdID})
		ch.announce(Event{Kind: Granted, Grant: &c, Millis: waited, Origin: origin})
	}
	return like.Token
}

// end removes a grant, with all its holds.
func (ch *change) end(grant *Claim, why EventKind) {
	for _, h := range slices.Collect(holdsOf(ch.holds, grant)) {
		ch.removeHold(h)
	}
	ch.remove(grant)
	ch.marked = append(ch.marked, grant.Name)
	ch.announce(Event{Kind: why, Grant: grant, Millis: int64(min(ch.at.Now, grant.Deadline) - grant.Since)})
}

// enqueue puts a waiter in the queue of each of its names.
func (t *Table) enqueue(like Claim) {
	for _, name := range like.wait.names {
		c := like
		c.Name = name
		t.add(&c)
	}
}

// dequeue takes a waiter out of the queue of each of its names.
func (ch *change) dequeue(waiter *Claim) {
	for _, name := range waiter.wait.names {
		ch.remove(ch.claimOf(name, waiter.Owner))
	}
	ch.marked = append(ch.marked, waiter.wait.names...)
}

// endWait ends a wait with no grant.
func (ch *change) endWait(waiter *Claim) {
	ch.dequeue(waiter)
	ch.observer.Woken(waiter.caller, int64(NoToken))
}
