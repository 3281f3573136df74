package peer

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

// If either end of a connection has a password, two more messages pass between the
// greeting and the answer:
//
//	dialler:   the greeting, with a challenge if it has a password
//	listener:  a challenge
//	dialler:   a proof for each password that it knows
//	listener:  the answer, with a proof for the first password that both know
//
// A proof is a MAC of the prover's side, the greeting and the listener's challenge. So it
// is good for one connection, one purpose and one pair of nodes, and cannot be sent back.
// The dialler goes first, so a stranger who dials gets nothing to test guesses against.
// What follows the handshake is not protected: that takes TLS.

// maxPasswords is how many a node tries. A change of password needs two.
const maxPasswords = 8

// Passwords are what nodes show that they know, where they have no certificates.
type Passwords struct {
	// Own is empty if the node asks for no proof.
	Own string
	// Others returns those that will do as well, the newest last. It may be nil.
	Others func() []string
}

func (p Passwords) known() (known []string) {
	if p.Others != nil {
		known = slices.Clone(p.Others())
	}
	if p.Own != "" {
		known = append(known, p.Own)
	}
	return known[max(len(known)-maxPasswords, 0):]
}

// challenge is empty if the node asks for no proof.
func (p Passwords) challenge() string {
	if p.Own == "" {
		return ""
	}
	return rand.Text()
}

// side is an end of a connection.
type side string

const (
	dialler  side = "dialler"
	listener side = "listener"
)

// transcript is what a proof is bound to.
type transcript struct {
	greeting  json.RawMessage
	challenge string
}

func (t transcript) proof(password string, by side) []byte {
	mac := hmac.New(sha256.New, []byte(password))
	fmt.Fprintf(mac, "latchkey peer %s %q %q", by, t.challenge, t.greeting)
	return mac.Sum(nil)
}

// provenBy returns the first of some passwords for which a side has given a proof.
func (t transcript) provenBy(by side, proofs [][]byte, passwords []string) (password string, proven bool) {
	for _, password := range passwords {
		want := t.proof(password, by)
		if slices.ContainsFunc(proofs, func(proof []byte) bool { return hmac.Equal(proof, want) }) {
			return password, true
		}
	}
	return "", false
}

// passwordCheck is how the exchange of proofs has ended.
type passwordCheck int

const (
	notAsked passwordCheck = iota
	passed
	failed
)

// exchangeAsDialler sends a greeting and returns its answer, with any proofs in between.
func (m *Mesh) exchangeAsDialler(c *conn, hello greeting) (reply answer, _ passwordCheck, err error) {
	var t transcript
	if t.greeting, err = json.Marshal(hello); err != nil {
		return reply, failed, err
	}
	if err := c.ask(t.greeting, &reply); err != nil {
		return reply, failed, err
	}
	if t.challenge = reply.Challenge; t.challenge == "" {
		return reply, m.checkWithoutProofs(), nil
	}
	passwords := m.Passwords.known()
	var proofs [][]byte
	for _, password := range passwords {
		proofs = append(proofs, t.proof(password, dialler))
	}
	reply = answer{}
	if err := c.ask(proofs, &reply); err != nil {
		return reply, failed, err
	}
	if _, proven := t.provenBy(listener, [][]byte{reply.Proof}, passwords); !proven {
		return reply, failed, nil
	}
	return reply, passed, nil
}

// exchangeAsListener reads a greeting and any proofs, and returns the proof for the answer.
func (m *Mesh) exchangeAsListener(c *conn) (hello greeting, proof []byte, _ error) {
	var t transcript
	if err := c.readJSON(&t.greeting); err != nil {
		return hello, nil, err
	}
	if err := json.Unmarshal(t.greeting, &hello); err != nil {
		return hello, nil, err
	}
	if !hello.remote().canProve() || (hello.Challenge == "" && m.Passwords.Own == "") {
		hello.check = m.checkWithoutProofs()
		return hello, nil, nil
	}
	t.challenge = rand.Text()
	var proofs [][]byte
	if err := c.ask(answer{Challenge: t.challenge}, &proofs); err != nil {
		return hello, nil, err
	}
	password, proven := t.provenBy(dialler, proofs[:min(len(proofs), maxPasswords)], m.Passwords.known())
	if !proven {
		hello.check = failed
		return hello, nil, nil
	}
	hello.check = passed
	return hello, t.proof(password, listener), nil
}

func (m *Mesh) checkWithoutProofs() passwordCheck {
	if m.Passwords.Own == "" {
		return notAsked
	}
	return failed
}

func (r Remote) canProve() bool { return r.Version > OldestVersion }

// needsProof reports whether this node must have nothing to do with another that has
// failed the check.
func (m *Mesh) needsProof(other Remote, purpose purpose) bool {
	switch self := m.Self(); {
	case m.Passwords.Own == "":
		return false
	case !self.IsBlank():
		return purpose.isToJoin() || self.Level().Has(level.PeersProvePassword)
	case other.canProve():
		return true
	default:
		// This node may join a cluster of a release that proves nothing, but it founds
		// one with such nodes only if it is held at their level.
		isFounder := other.IsBlank() || other.Nonces[self.Node] == self.Nonce
		return isFounder && m.MaxLevel.Has(level.PeersProvePassword)
	}
}

// refuses reports whether the listener ends a handshake for want of a proof. A newcomer
// that wants one would turn back, so it must not be made a member first.
func (m *Mesh) refuses(hello greeting) bool {
	return hello.check == failed && (hello.Purpose.isToJoin() || m.needsProof(hello.remote(), hello.Purpose))
}

// noSharedPassword explains a failed check.
func (m *Mesh) noSharedPassword(other Remote) Refusal {
	if !other.canProve() {
		return Refusal(fmt.Sprintf("node %q runs a release that cannot prove that it knows the password: upgrade it", other.Node))
	}
	return Refusal(fmt.Sprintf("nodes %q and %q do not know the same password: give every node the same --password-file",
		m.Self().Node, other.Node))
}

var errUnproven = errors.New("the cluster's level now asks every node for the password")

// establish records who is at the other end of a connection. A member that has failed the
// check is let in only at level 1. It holds the cluster there, since it would be cut off
// at the next level, as it is if the level rises nonetheless.
func (m *Mesh) establish(c *conn, other Remote, check passwordCheck) {
	c.remote = other
	if check != failed {
		return
	}
	if other.MaxLevel.Has(level.PeersProvePassword) {
		c.remote.MaxLevel = level.First
		m.complain("the cluster's level cannot rise", c, m.noSharedPassword(other))
	}
	if m.Passwords.Own != "" {
		c.isBarred = func() bool { return m.Self().Level().Has(level.PeersProvePassword) }
	}
}
