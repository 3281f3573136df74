package lock

import (
	"cmp"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Token is a fencing token. Every grant has a higher one than all before it.
type Token int64

const (
	// NoToken is the token of no grant.
	NoToken Token = 0
	// AnyToken stands for a token that was not given, and matches every grant.
	AnyToken Token = -1
)

// Mode says who may hold a lock together. A positive Mode is a semaphore, and
// the number of its holders.
type Mode int64

// The modes that are not semaphores.
const (
	Exclusive Mode = 0
	Shared    Mode = -1
)

// IsSemaphore reports whether the mode is a limit on the number of holders.
func (m Mode) IsSemaphore() bool { return m > 0 }

func (m Mode) String() string {
	switch m {
	case Exclusive:
		return "exclusive"
	case Shared:
		return "shared"
	}
	return "semaphore"
}

// Claim is one owner's grant of one lock, or its place in that lock's queue.
type Claim struct {
	Name, Owner, Note string
	Mode              Mode
	// Token is NoToken, and Holds is 0, while the owner waits.
	Token Token
	Holds int
	// Since and Deadline are the start and the end of the grant, or of the wait.
	Since, Deadline logical.Time
	// HasKeys means that keys have been attached to the grant, though they may have been deleted since.
	HasKeys bool

	// caller is the call that waits, or the one that created the grant. It is
	// cleared once the owner shows that it knows of the grant.
	caller ticket.ID
	wait   *wait
}

// wait is what the claims of one waiting call have in common.
type wait struct {
	arrival   uint64
	names     []string
	hold      string
	ttlMillis int64
	origin    Origin
}

// GrantID names an owner's grant of a lock. With an empty Owner it names all the lock's grants.
type GrantID struct{ Name, Owner string }

// Caller returns the call whose cancelling would undo the claim, if any.
func (c *Claim) Caller() ticket.ID { return c.caller }

// IsWaiting reports whether the claim is a place in the queue.
func (c *Claim) IsWaiting() bool { return c.wait != nil }

// arrival is 0 for a grant, which puts holders before waiters.
func (c *Claim) arrival() uint64 {
	if c.wait == nil {
		return 0
	}
	return c.wait.arrival
}

func byOwner(a, b *Claim) int {
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return strings.Compare(a.Owner, b.Owner)
}

// byTurn puts a lock's holders in order of token, and then its queue.
func byTurn(a, b *Claim) int {
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.arrival(), b.arrival()), cmp.Compare(a.Token, b.Token))
}

func byDeadline(a, b *Claim) int {
	if a.Deadline != b.Deadline {
		return cmp.Compare(a.Deadline, b.Deadline)
	}
	return byTurn(a, b)
}

func byNameAndDeadline(a, b *Claim) int {
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	return byDeadline(a, b)
}

func byIncarnation(a, b *Claim) int {
	return cmp.Or(cmp.Compare(a.caller.Incarnation, b.caller.Incarnation), cmp.Compare(a.arrival(), b.arrival()))
}

// hold is one entry into a grant.
type hold struct {
	token    Token
	name, id string
}

func byGrant(a, b hold) int {
	if a.token != b.token {
		return cmp.Compare(a.token, b.token)
	}
	return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.id, b.id))
}
