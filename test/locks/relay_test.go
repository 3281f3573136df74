package locks

import (
	"bytes"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/latchkey-kv/latchkey/test/harness"
)

// relay is the network between a client and one node.
type relay struct {
	addr string
	// silent drops everything, and closes nothing.
	silent atomic.Bool
	// loseReplyTo is a word. The next request that has it reaches the node, and
	// the client's connection breaks in place of the reply. The node's stays open.
	loseReplyTo atomic.Pointer[string]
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
	var doomed atomic.Bool
	pump := func(from, to net.Conn, passes func([]byte) bool) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if !r.silent.Load() && n > 0 && passes(buffer[:n]) {
				_, err = to.Write(buffer[:n])
			}
			if err != nil {
				if !r.silent.Load() && !doomed.Load() {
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
