package locks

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

// relay is the network between a client and one node.
type relay struct {
	addr string
	// silent drops everything, and closes nothing.
	silent atomic.Bool
	// loseReplyTo is a word. The next request that has it reaches the node, and
	// the client's connection breaks in place of the reply. The node's stays open.
	loseReplyTo atomic.Pointer[string]
	// idle, if set, applies to the connections that are made afterwards.
	idle atomic.Pointer[idleRule]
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
		if dropped.Store(true); !rule.silently {
			for _, end := range ends {
				end.Close()
			}
		}
	})
	return func() { timer.Reset(rule.limit) }
}

func startRelay(t *testing.T, to string, secure *tls.Config) *relay {
	t.Helper()
	r := &relay{addr: harness.Address(harness.FreePort(t))}
	listener, err := net.Listen("tcp", r.addr)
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

func (r *relay) lose(replyTo string) { r.loseReplyTo.Store(&replyTo) }

func (r *relay) join(near, far net.Conn, running *sync.WaitGroup) {
	var doomed, dropped atomic.Bool
	active := r.idle.Load().enforce(&dropped, near, far)
	isSilent := func() bool { return r.silent.Load() || dropped.Load() }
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
