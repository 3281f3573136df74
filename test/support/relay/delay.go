package relay

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Delay holds up one request, and whatever follows it on its connection.
type Delay struct {
	word          string
	caught, ended chan struct{}
	ending        sync.Once
}

// Delay holds up the next request that has a word in it, until End or the end of the test.
func (r *Relay) Delay(word string) *Delay {
	d := &Delay{word: word, caught: make(chan struct{}), ended: make(chan struct{})}
	r.t.Cleanup(d.End)
	r.delay.Store(d)
	return d
}

// Await waits until such a request has come.
func (d *Delay) Await(t *testing.T) {
	t.Helper()
	select {
	case <-d.caught:
	case <-time.After(harness.Patience):
		t.Fatalf("gave up waiting for %s", d.word)
	}
}

// End lets the request go on.
func (d *Delay) End() { d.ending.Do(func() { close(d.ended) }) }

// holdUp returns when a request may go on to the node.
func (r *Relay) holdUp(request []byte) {
	if d := r.delay.Load(); d != nil && bytes.Contains(request, []byte(d.word)) && r.delay.CompareAndSwap(d, nil) {
		close(d.caught)
		<-d.ended
	}
}
