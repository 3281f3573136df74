package peer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

const (
	handshakeTimeout = time.Second
	handshakeBytes   = 64 << 10
	// joinPatience covers an election and a commit.
	joinPatience = 10 * time.Second
)

type purpose string

const (
	forIdentity purpose = "identity"
	forCalls    purpose = "calls"
	forLink     purpose = "link"
	// A blank node asks to become a member. One that claims does so only if its name is reserved.
	forJoining  purpose = "join"
	forClaiming purpose = "claim"
	// A node of another cluster calls as a shard. Each of its requests says which shard it means.
	forShard purpose = "shard"
)

type greeting struct {
	abilities
	Purpose purpose           `json:"purpose"`
	From    identity.Identity `json:"from"`
	// Address is where the sender can be reached.
	Address string `json:"address"`
	// To is empty when asking to join, which any member may be asked.
	To string `json:"to"`
	// Generations is the sender's record of data directories.
	Generations identity.Generations `json:"generations,omitzero"`
	// Challenge asks for a proof of the password.
	Challenge string `json:"challenge,omitempty"`

	// check is what its receiver has made of the sender's proofs.
	check passwordCheck
}

func (g greeting) remote() Remote { return g.abilities.remote(g.From) }

type answer struct {
	abilities
	From identity.Identity `json:"from"`
	// A Refusal is for good, and a Failure may pass.
	Refusal string `json:"refusal,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Removed says that the node that dialled is a member no more.
	Removed bool `json:"removed,omitempty"`
	// Joined is an index by which its membership was committed.
	Joined uint64 `json:"joined,omitempty"`
	// Generations is given to a member, also with a Failure.
	Generations identity.Generations `json:"generations,omitzero"`
	// Challenge stands alone, and asks for proofs of the password. The real answer follows them.
	Challenge string `json:"challenge,omitempty"`
	Proof     []byte `json:"proof,omitempty"`
}

// Refusal is an error that asking again would not change.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusalf formats a Refusal.
func Refusalf(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// RefusedError reports that a node answered, but is not the one that was meant
// or will have nothing to do with this one.
type RefusedError struct{ Address, Reason string }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the node at %s refuses: %q", e.Address, e.Reason)
}

// Identify asks a node who it is. Even a blank one answers.
func (m *Mesh) Identify(node string) (Remote, error) {
	c, reply, err := m.greet(m.Locate(node).Addresses[0], node, forIdentity)
	if err == nil {
		c.close()
	}
	return reply.remote(reply.From), err
}

// Join asks the member at an address to add this node, and returns its identity as a member.
func (m *Mesh) Join(address string, onlyIfReserved bool) (identity.Identity, error) {
	purpose := forJoining
	if onlyIfReserved {
		purpose = forClaiming
	}
	c, reply, err := m.greet(address, "", purpose)
	if err != nil {
		return m.Self(), err
	}
	c.close()
	return m.Self().Join(reply.From, reply.Joined), nil
}

// dial connects to a member, which must run on the directory that it joined with.
// Votes and
// acknowledgements come back only on connections that were made here. The other
// side checks just the cluster, as it may be too far behind to know this node.
func (m *Mesh) dial(node string, where Location, purpose purpose) (*conn, error) {
	if where.Nonce == "" || len(where.Addresses) == 0 {
		return nil, fmt.Errorf("no node has joined as %q", node)
	}
	var failures error
	for _, address := range where.Addresses {
		c, reply, err := m.greet(address, node, purpose)
		if err == nil {
			if err = m.Self().Recognise(reply.From, where.Nonce); err == nil {
				return c, nil
			}
			c.close()
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func (m *Mesh) greet(address, node string, purpose purpose) (_ *conn, reply answer, _ error) {
	ctx, cancel := context.WithTimeout(m.ctx, handshakeTimeout)
	defer cancel()
	socket, err := m.Dial(ctx, address)
	if err != nil {
		return nil, reply, err
	}
	c := m.newConn(socket)
	if purpose.isToJoin() {
		c.patience = joinPatience
	}
	hello := greeting{abilities: m.abilities(), Purpose: purpose, From: m.Self(), Address: m.Address, To: node, Challenge: m.Passwords.challenge()}
	hello.Generations = m.Guard.Generations()
	reply, check, err := m.exchangeAsDialler(c, hello)
	remote := reply.remote(reply.From)
	isStranger := check == failed && m.needsProof(remote, purpose)
	if err == nil && !isStranger && reply.Refusal == "" && (purpose == forCalls || purpose == forLink) {
		err = m.Guard.Meet(reply.From, reply.Generations)
	}
	switch {
	case err != nil:
	case reply.Failure != "":
		err = errors.New(reply.Failure)
	case isStranger && !purpose.isToJoin(): // not a RefusedError, by which it could stop a founder
		err = m.noSharedPassword(remote)
	case reply.Refusal != "":
		err = &RefusedError{address, reply.Refusal}
	case isStranger:
		err = &RefusedError{address, m.noSharedPassword(remote).Error()}
	default:
		m.establish(c, remote, check)
		return c, reply, nil
	}
	c.close()
	if reply.Removed && !isStranger {
		m.Handler.Dismissed()
	}
	return nil, reply, err
}

func (p purpose) isToJoin() bool { return p == forJoining || p == forClaiming }

// welcome returns the answer to a greeting, and why it is no welcome if it is not.
func (m *Mesh) welcome(hello greeting) (reply answer, err error) {
	self := m.Self()
	reply.From, reply.abilities = self, m.abilities()
	switch {
	case hello.Oldest > LatestVersion:
		err = Refusalf("node %q needs peer protocol version %d or later, and node %q speaks versions up to %d: upgrade %[3]q",
			hello.From.Node, hello.Oldest, self.Node, LatestVersion)
	case m.refuses(hello):
		reply.From, err = identity.Identity{Node: self.Node}, m.noSharedPassword(hello.remote())
	case hello.Purpose.isToJoin() && hello.From.Nonce == self.Nonce:
		err = Refusal("--join must name another node than this one")
	case hello.Purpose.isToJoin():
		reply.Joined, err = m.Handler.Join(hello.remote(), hello.Address, hello.Purpose == forClaiming)
	case hello.Purpose == forShard:
	case hello.To != self.Node:
		err = Refusalf("this is node %q, not %q", self.Node, hello.To)
	case hello.Purpose == forIdentity:
	case self.Admit(hello.From) != nil:
		err = Refusal(self.Admit(hello.From).Error())
	case m.Handler.WasRemoved(hello.From):
		reply.Removed, err = true, Refusalf("node %q has been removed from the cluster", hello.From.Node)
	default:
		reply.Generations = m.Guard.Generations()
		if err = m.Guard.Meet(hello.From, hello.Generations); err == nil {
			m.Handler.Greeted(hello.From, hello.Address)
		}
	}
	if errors.As(err, new(Refusal)) {
		reply.Refusal = err.Error()
	} else if err != nil {
		reply.Failure = err.Error()
	}
	return reply, err
}
