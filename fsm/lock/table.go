package lock

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// highestFloor keeps tokens below 2^53, where a float64 still holds them, even
// after a wall clock that is centuries ahead. It leaves room for 2^49 grants.
const highestFloor = 1<<53 - 1<<49

// Observer is told of changes as they are made. It must not call the Table.
type Observer interface {
	// Publish announces the start or the end of a grant.
	Publish(channel, message string) int
	// Woken ends a call's wait, with its token or with 0.
	Woken(id ticket.ID, token int64)
}

// Table is all the locks that are in use.
type Table struct {
	lastToken   Token
	lastArrival uint64

	usage *datastructs.Dict[usage]
	holds *datastructs.Tree[hold]
	held  int // the locks that have a holder
	bytes int64

	// Each of these has every claim.
	owners, turns, deadlines, lockDeadlines *datastructs.Tree[*Claim]
	// calls has one claim of each waiting call: that on its first name.
	calls *datastructs.Tree[*Claim]
	// keyedDeadlines has the grants with HasKeys.
	keyedDeadlines *datastructs.Tree[*Claim]

	observer Observer
	events   datastructs.Log[Event] // see TakeEvents

	journal journal
}

// usage counts the claims on one name.
type usage struct{ holders, waiters int32 }

// New returns a Table in which every lock is free.
func New(seed datastructs.Seed, observer Observer) *Table {
	return &Table{
		usage:          datastructs.NewDict[usage](seed),
		holds:          datastructs.NewTree(byGrant),
		owners:         datastructs.NewTree(byOwner),
		turns:          datastructs.NewTree(byTurn),
		deadlines:      datastructs.NewTree(byDeadline),
		lockDeadlines:  datastructs.NewTree(byNameAndDeadline),
		calls:          datastructs.NewTree(byIncarnation),
		keyedDeadlines: datastructs.NewTree(byDeadline),
		observer:       observer,
	}
}

// RaiseTokens lifts the counter to a Unix time in microseconds, so that tokens
// also rise above those of a cluster that this one knows nothing of.
func (t *Table) RaiseTokens(now logical.Unix) {
	const microsPerMilli = 1000
	t.lastToken = max(t.lastToken, Token(min(max(now, 0), highestFloor/microsPerMilli))*microsPerMilli)
}

// LastToken returns the highest token that may have been granted.
func (t *Table) LastToken() Token { return t.lastToken }

// Held returns the number of locks that have a holder, as of the last sweep.
func (t *Table) Held() int { return t.held }

// Waiters returns the number of calls that are queued, as of the last sweep.
func (t *Table) Waiters() int { return t.calls.Len() }

// add stores a claim of an owner that has none on its name.
func (t *Table) add(c *Claim) {
	t.record(nil, c)
	t.bytes += c.bytes()
	c.Name = t.count(c, +1)
	t.index(c)
}

// replace stores a new version of a grant.
func (t *Table) replace(old, c *Claim) {
	t.record(old, c)
	t.bytes += c.bytes() - old.bytes()
	if c.Deadline != old.Deadline {
		t.deadlines.Delete(old)
		t.lockDeadlines.Delete(old)
		t.keyedDeadlines.Delete(old)
	}
	t.index(c)
}

func (t *Table) index(c *Claim) {
	t.owners.Put(c)
	t.turns.Put(c)
	t.deadlines.Put(c)
	t.lockDeadlines.Put(c)
	if c.isFirstOfCall() {
		t.calls.Put(c)
	}
	if c.HasKeys {
		t.keyedDeadlines.Put(c)
	}
}

func (t *Table) remove(c *Claim) {
	t.record(c, nil)
	t.bytes -= c.bytes()
	t.count(c, -1)
	t.owners.Delete(c)
	t.turns.Delete(c)
	t.deadlines.Delete(c)
	t.lockDeadlines.Delete(c)
	if c.isFirstOfCall() {
		t.calls.Delete(c)
	}
	if c.HasKeys {
		t.keyedDeadlines.Delete(c)
	}
}

func (c *Claim) isFirstOfCall() bool { return c.IsWaiting() && c.Name == c.wait.names[0] }

// count accounts for a claim that comes or goes. It returns the table's own copy
// of the name, which all of a lock's claims share.
func (t *Table) count(c *Claim, delta int32) (name string) {
	entry, found := t.usage.Get(c.Name)
	u := entry.Value
	if c.IsWaiting() {
		u.waiters += delta
	} else {
		u.holders += delta
	}
	if (u.holders == 0) != (entry.Value.holders == 0) {
		t.held += int(delta)
	}
	switch {
	case !found:
		entry, _, _ = t.usage.Put(c.Name, "", u)
	case u == usage{}:
		t.usage.Delete(c.Name)
	default:
		t.usage.Update(entry, u)
	}
	return entry.Key()
}

func (t *Table) usageOf(name string) usage {
	entry, _ := t.usage.Get(name)
	return entry.Value
}

// claimOf returns an owner's claim on a name, or nil.
func (t *Table) claimOf(name, owner string) *Claim {
	c, _ := t.owners.Get(&Claim{Name: name, Owner: owner})
	return c
}

// grantOf returns the grant of a name that has a token, or nil.
func (t *Table) grantOf(name string, token Token) *Claim {
	c, _ := t.turns.Get(&Claim{Name: name, Token: token})
	return c
}

// first returns a lock's oldest holder, or else its first waiter, or nil.
func (t *Table) first(name string) *Claim { return firstIn(t.turns, name) }

// firstIn returns the first claim on a name in a tree that is in order of name.
func firstIn(tree *datastructs.Tree[*Claim], name string) *Claim {
	for c := range claimsIn(tree, name) {
		return c
	}
	return nil
}

// head returns the first waiter for a lock, or nil.
func (t *Table) head(name string) *Claim {
	if t.usageOf(name).waiters == 0 {
		return nil
	}
	return t.turns.At(t.turns.Rank(&Claim{Name: name, wait: &wait{arrival: 1}}))
}

// claimsIn yields the claims on a name from a tree that is in order of name.
func claimsIn(tree *datastructs.Tree[*Claim], name string) iter.Seq[*Claim] {
	return func(yield func(*Claim) bool) {
		for c := range tree.Ascend(tree.Search(func(c *Claim) bool { return c.Name >= name })) {
			if c.Name != name || !yield(c) {
				return
			}
		}
	}
}

// holdsOf yields the holds of a grant.
func holdsOf(holds *datastructs.Tree[hold], grant *Claim) iter.Seq[hold] {
	return func(yield func(hold) bool) {
		for h := range holds.Ascend(holds.Rank(hold{token: grant.Token, name: grant.Name})) {
			if h.token != grant.Token || h.name != grant.Name || !yield(h) {
				return
			}
		}
	}
}
