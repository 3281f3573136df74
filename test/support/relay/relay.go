// Package relay stands between a client and one node, as a network that fails on demand.
package relay

import (
	"bytes"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Relay is the network between a client and one node.
type Relay struct {
	// Addr is what the client dials in place of the node.
	Addr string
	// Silent drops everything, and closes nothing.
	Silent atomic.Bool

	t           *testing.T
	delay       atomic.Pointer[Delay]
	loseReplyTo atomic.Pointer[string]
	idle        atomic.Pointer[idleRule]
}

// idleRule drops a connection that has carried nothing, either way, for a time.
type idleRule struct {
	limit    time.Duration
	silently bool
}

// enforce returns a function to call at each sign of life.
func (rule *idleRule) enforce(dropped *atomic.Bool, ends ...net.Conn) (active func()) {
	if rule == nil {
		return func() {}
	}
	timer := time.AfterFunc(rule.limit, func() {
		dropped.Store(true)
		if !rule.silently {
			for _, end := range ends {
				end.Close()
			}
		}
	})
	return func() { timer.Reset(rule.limit) }
}

// Start relays to an address until the test ends. If secure is set, clients must use TLS.
func Start(t *testing.T, to string, secure *tls.Config) *Relay {
	t.Helper()
	r := &Relay{Addr: harness.Address(harness.FreePort(t)), t: t}
	listener, err := net.Listen("tcp", r.Addr)
	if err != nil {
		t.Fatal(err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			defer near.Close()
			far, err := net.Dial("tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			defer far.Close()
			r.join(near, far, &running)
		}
	})
	return r
}

// LoseReplyTo lets the next request that has a word in it reach the node, and breaks the
// client's connection in place of the reply. The node's stays open. The result reports
// whether such a request has come.
func (r *Relay) LoseReplyTo(word string) (came func() bool) {
	r.loseReplyTo.Store(&word)
	return func() bool { return r.loseReplyTo.Load() != &word }
}

// DropIdle drops each later connection once it has been idle for a time, with a close or silently.
func (r *Relay) DropIdle(limit time.Duration, silently bool) {
	r.idle.Store(&idleRule{limit, silently})
}

func (r *Relay) join(near, far net.Conn, running *sync.WaitGroup) {
	var doomed, dropped atomic.Bool
	active := r.idle.Load().enforce(&dropped, near, far)
	isSilent := func() bool { return r.Silent.Load() || dropped.Load() }
	pump := func(from, to net.Conn, passes func([]byte) bool) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if !isSilent() && n > 0 && passes(buffer[:n]) {
				active()
				_, err = to.Write(buffer[:n])
			}
			if err != nil {
				if !isSilent() && !doomed.Load() {
					to.Close()
				}
				return
			}
		}
	}
	running.Go(func() {
		pump(near, far, func(request []byte) bool {
			r.holdUp(request)
			if word := r.loseReplyTo.Load(); word != nil && bytes.Contains(request, []byte(*word)) && r.loseReplyTo.CompareAndSwap(word, nil) {
				doomed.Store(true)
			}
			return true
		})
	})
	running.Go(func() {
		pump(far, near, func([]byte) bool {
			if doomed.Load() {
				near.Close()
			}
			return !doomed.Load()
		})
	})
}
