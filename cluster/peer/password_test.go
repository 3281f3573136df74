package peer

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// indifferent is a Handler and a Guard that has nothing against any node.
type indifferent struct{ Handler }

func (indifferent) WasRemoved(identity.Identity) bool                  { return false }
func (indifferent) Greeted(identity.Identity, string)                  {}
func (indifferent) Generations() identity.Generations                  { return identity.Generations{} }
func (indifferent) Meet(identity.Identity, identity.Generations) error { return nil }

// testMember is a Mesh of a cluster whose level a test can raise.
type testMember struct {
	*Mesh
	reached atomic.Uint64
}

func newTestMember(t *testing.T, node, password string, at level.Level) *testMember {
	m := &testMember{}
	m.reached.Store(uint64(at))
	m.Mesh = NewMesh(Config{
		Self: func() identity.Identity {
			return identity.Identity{Node: node, Cluster: "c"}.At(level.Level(m.reached.Load()))
		},
		MaxLevel: level.Latest, Passwords: Passwords{Own: password}, Logger: hclog.NewNullLogger(),
		Handler: indifferent{}, Guard: indifferent{},
	})
	t.Cleanup(m.Close)
	return m
}

func (m *testMember) accept(c *conn) { m.serve(c, func() {}) }

// connect returns a connection whose other end is handed to serve.
func (m *testMember) connect(t *testing.T, serve func(*conn)) *conn {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	near, dialErr := net.Dial("tcp", port.Addr().String())
	far, err := port.Accept()
	if dialErr != nil || err != nil {
		t.Fatal(dialErr, err)
	}
	go serve(m.newConn(far))
	return m.newConn(near)
}

func (m *testMember) greetOver(t *testing.T, serve func(*conn)) (*conn, error) {
	m.Dial = func(context.Context, string) (net.Conn, error) { return m.connect(t, serve).socket, nil }
	c, _, err := m.greet("there", "b", forCalls)
	return c, err
}

func TestAProofIsGoodForOneConnectionAndOneGreeting(t *testing.T) {
	a, b := newTestMember(t, "a", "secret", level.Latest), newTestMember(t, "b", "secret", level.Latest)
	hello, _ := json.Marshal(greeting{abilities: a.abilities(), Purpose: forCalls, From: a.Self(), To: "b"})
	isWelcome := func(prove func(transcript) []byte) bool {
		c := a.connect(t, b.accept)
		var challenge, reply answer
		err := c.ask(json.RawMessage(hello), &challenge)
		if err := errors.Join(err, c.ask([][]byte{prove(transcript{hello, challenge.Challenge})}, &reply)); err != nil {
			t.Fatal(err)
		}
		if reply.Refusal != "" && (reply.Proof != nil || !reply.From.IsBlank()) {
			t.Errorf("a refusal gives away %+v", reply)
		}
		return reply.Refusal == ""
	}
	var earlier []byte
	if !isWelcome(func(t transcript) []byte { earlier = t.proof("secret", dialler); return earlier }) {
		t.Fatal("a true proof is refused")
	}
	for name, prove := range map[string]func(transcript) []byte{
		"an earlier connection's": func(transcript) []byte { return earlier },
		"another password's":      func(t transcript) []byte { return t.proof("guess", dialler) },
		"the other side's":        func(t transcript) []byte { return t.proof("secret", listener) },
		"another greeting's":      func(t transcript) []byte { return transcript{[]byte("{}"), t.challenge}.proof("secret", dialler) },
		"an empty":                func(transcript) []byte { return nil },
	} {
		if isWelcome(prove) {
			t.Errorf("%s proof is taken", name)
		}
	}
}

func TestAListenerThatProvesNothingIsNotBelieved(t *testing.T) {
	a, b := newTestMember(t, "a", "secret", level.Latest), newTestMember(t, "b", "", level.Latest)
	for _, reply := range []answer{{abilities: b.abilities(), From: b.Self()}, {Refusal: "go away", Removed: true}} {
		_, err := a.greetOver(t, func(c *conn) { // Dismissed would panic
			var proofs [][]byte
			if c.readJSON(new(greeting)) == nil && c.ask(answer{Challenge: "x"}, &proofs) == nil {
				reply.Proof = slices.Concat(proofs...)
				_ = c.writeJSON(reply)
			}
		})
		if !errors.As(err, new(Refusal)) {
			t.Errorf("%+v gives %v", reply, err)
		}
	}
}

func TestAConnectionWithNoProofEndsWithLevel1(t *testing.T) {
	a, b := newTestMember(t, "a", "", level.First), newTestMember(t, "b", "secret", level.First)
	c, err := a.greetOver(t, b.accept)
	if err != nil || c.remote.MaxLevel != level.First {
		t.Fatalf("at level 1: %v, %+v", err, c)
	}
	b.reached.Store(uint64(level.Latest))
	c.patience = 0
	_, _ = c.Write([]byte{0}) // a call begins
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection gives %v", err)
	}
}
