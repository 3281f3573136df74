package lock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Request asks for one or more locks. The Table copies what it keeps of it.
type Request struct {
	// Names is sorted, and has no name twice.
	Names       []string
	Owner, Hold string
	// Note, if empty, leaves an earlier call's note as it is.
	Note      string
	Mode      Mode
	TTLMillis int64
	// WaitMillis is 0 to try once.
	WaitMillis int64
	Caller     ticket.ID
	Origin     Origin
}

// Acquire returns the token of a new grant, or of the one that the owner has
// already. Failing that it returns NoToken, and a request that may wait is then
// queued until Observer.Woken. A request that gets an error has changed nothing.
func (t *Table) Acquire(r Request, at *logical.Instant) (Token, error) {
	ch := t.begin(at, r.Names...)
	earlier, err := t.earlierClaim(r)
	if err != nil {
		return NoToken, err
	}
	r.Owner, r.Hold, r.Note = strings.Clone(r.Owner), strings.Clone(r.Hold), strings.Clone(r.Note)
	if earlier != nil && !earlier.IsWaiting() {
		for _, name := range r.Names {
			ch.reenter(t.claimOf(name, r.Owner), r)
		}
		return earlier.Token, nil
	}

	c := Claim{Owner: r.Owner, Note: r.Note, Mode: r.Mode, Since: at.Now, caller: r.Caller}
	if earlier != nil {
		ch.endWait(earlier)
	} else if t.isOpen(r) {
		return ch.grant(c, r.Names, r.Hold, r.TTLMillis, r.Origin), nil
	}
	if r.WaitMillis > 0 {
		ch.queue(c, r, earlier)
	}
	ch.serve()
	return NoToken, nil
}

// earlierClaim returns the owner's claim on the first name if the request is a
// repeat, nil if it is new, and an error if it clashes with what is there.
func (t *Table) earlierClaim(r Request) (*Claim, error) {
	earlier := t.claimOf(r.Names[0], r.Owner)
	for _, name := range r.Names {
		own := t.claimOf(name, r.Owner)
		if (own == nil) != (earlier == nil) || (own != nil && !own.isPartOf(earlier, r)) {
			return nil, errOverlap
		}
		if own != nil && own.Mode != r.Mode {
			return nil, fmt.Errorf("this owner holds or waits for lock '%s' as %s: ask for the same mode, or release it first", name, own.Mode.describe())
		}
		// Semaphores never mix with other modes, so it is enough to look at one claim.
		if other := t.first(name); other != nil && other.Mode != r.Mode && (other.Mode.IsSemaphore() || r.Mode.IsSemaphore()) {
			return nil, fmt.Errorf("lock '%s' is in use as %s: ask for the same mode, or wait until it is free", name, other.Mode.describe())
		}
	}
	return earlier, nil
}

var errOverlap = errors.New("this owner holds or waits for some of these locks through another call: ask for the same names, or release them first")

// isPartOf reports whether two claims are of one grant, or of one wait that is
// for just the names of a request.
func (c *Claim) isPartOf(other *Claim, r Request) bool {
	return c.Token == other.Token && c.wait == other.wait && (!c.IsWaiting() || len(c.wait.names) == len(r.Names))
}

func (m Mode) describe() string {
	if m.IsSemaphore() {
		return fmt.Sprintf("a semaphore with LIMIT %d", int64(m))
	}
	return m.String()
}

// isOpen reports whether a request can be granted without passing a waiter.
func (t *Table) isOpen(r Request) bool {
	return !slices.ContainsFunc(r.Names, func(name string) bool {
		return t.usageOf(name).waiters > 0 || !t.hasRoom(name, r.Mode)
	})
}

// queue makes a claim wait: at the back, or in the place of an earlier one.
func (ch *change) queue(c Claim, r Request, earlier *Claim) {
	c.Deadline = ch.at.Now.Add(r.WaitMillis)
	c.wait = &wait{hold: r.Hold, ttlMillis: r.TTLMillis, origin: Origin{r.Origin.User, strings.Clone(r.Origin.Address)}}
	if earlier != nil {
		c.wait.arrival, c.wait.names = earlier.wait.arrival, earlier.wait.names
		c.Since, c.Note = earlier.Since, cmp.Or(c.Note, earlier.Note)
	} else {
		ch.lastArrival++
		c.wait.arrival = ch.lastArrival
		for _, name := range r.Names {
			c.wait.names = append(c.wait.names, strings.Clone(name))
		}
	}
	ch.enqueue(c)
}

// reenter is an acquire by the holder.
func (ch *change) reenter(grant *Claim, r Request) {
	c := grant.extended(ch.at.Now.Add(r.TTLMillis))
	c.Note = cmp.Or(r.Note, c.Note)
	if ch.addHold(hold{c.Token, c.Name, r.Hold}) {
		c.Holds++
	}
	ch.replace(grant, c)
}

// confirmed returns a copy of a grant whose owner has shown that it knows of the grant, so that Cancel
// no longer undoes it.
func (c *Claim) confirmed() *Claim {
	next := *c
	next.caller = ticket.ID{}
	return &next
}

// extended is confirmed, with a lease that lasts at least until a deadline.
func (c *Claim) extended(deadline logical.Time) *Claim {
	next := c.confirmed()
	next.Deadline = max(next.Deadline, deadline)
	return next
}

// Renew makes an owner's lease last at least ttlMillis from now, and returns its
// token, or NoToken if the owner does not hold the lock.
func (t *Table) Renew(name, owner string, ttlMillis int64, at *logical.Instant) Token {
	t.begin(at, name)
	grant := t.claimOf(name, owner)
	if grant == nil || grant.IsWaiting() {
		return NoToken
	}
	t.replace(grant, grant.extended(at.Now.Add(ttlMillis)))
	return grant.Token
}

// Use is Check for a write. Whoever uses a token has been told of the grant, so
// the call that created it can no longer be cancelled.
func (t *Table) Use(name string, token Token, at *logical.Instant) bool {
	t.begin(at, name)
	grant := t.grantOf(name, token)
	if grant != nil && grant.caller != (ticket.ID{}) {
		t.replace(grant, grant.confirmed())
	}
	return grant != nil
}

// UseForKeys is Use for a write that attaches keys to the grant. It returns the grant, or nil.
func (t *Table) UseForKeys(name string, token Token, at *logical.Instant) *Claim {
	t.begin(at, name)
	grant := t.grantOf(name, token)
	if grant != nil && !grant.HasKeys {
		t.markKeyed(grant)
	}
	return grant
}

func (t *Table) markKeyed(grant *Claim) {
	next := grant.confirmed()
	next.HasKeys = true
	t.replace(grant, next)
}
