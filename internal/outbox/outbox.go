// Package outbox writes to a connection without ever making the writer wait.
package outbox

import (
	"net"
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/internal/rawio"
)

// chunkBytes is the unit in which bytes are queued, and released once written.
const chunkBytes = 64 << 10

// Outbox is the sending side of a connection. Bytes go straight to the socket
// when it has room, which spares the usual case a hand-over between goroutines.
// The rest is queued, and a goroutine that lives just as long sends it.
//
// It is safe for concurrent use. The caller bounds the queue, with Pending or
// WaitBelow, and ends the goroutine by closing the connection.
type Outbox struct {
	conn net.Conn
	raw  *rawio.Socket

	mu      sync.Mutex
	drained sync.Cond
	queue   [][]byte
	pending int // bytes queued or being written
	err     error
}

// New returns the Outbox of a connection that nothing else writes to.
func New(conn net.Conn) *Outbox {
	o := &Outbox{conn: conn, raw: rawio.New(conn)}
	o.drained.L = &o.mu
	return o
}

// Write sends or queues a copy of p. It fails once an earlier write has.
func (o *Outbox) Write(p []byte) (int, error) { return o.send(p, slices.Clone) }

// Share is Write with no copy, for bytes that will never be changed. Its error
// is left for WaitBelow to report.
func (o *Outbox) Share(p []byte) { _, _ = o.send(p, slices.Clip) }

func (o *Outbox) send(p []byte, keep func([]byte) []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		return 0, o.err
	}
	rest, idle := p, o.pending == 0
	if idle {
		rest = o.raw.TryWrite(p)
	}
	if len(rest) == 0 {
		return len(p), nil
	}
	o.pending += len(rest)
	for chunk := range slices.Chunk(rest, chunkBytes) {
		if last := len(o.queue) - 1; last >= 0 && len(o.queue[last])+len(chunk) <= chunkBytes {
			o.queue[last] = append(o.queue[last], chunk...)
		} else {
			o.queue = append(o.queue, keep(chunk))
		}
	}
	if idle {
		go o.drain()
	}
	return len(p), nil
}

// Pending returns how many bytes the socket has not taken yet.
func (o *Outbox) Pending() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.pending
}

// WaitBelow waits until fewer than n bytes are pending, or writing has failed.
func (o *Outbox) WaitBelow(n int) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.pending >= n && o.err == nil {
		o.drained.Wait()
	}
	return o.err
}

func (o *Outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.pending > 0 {
		chunk := o.queue[0]
		o.queue[0], o.queue = nil, o.queue[1:]
		o.mu.Unlock()
		_, err := o.conn.Write(chunk)
		o.mu.Lock()
		if o.pending -= len(chunk); err != nil || o.pending == 0 {
			o.queue, o.pending, o.err = nil, 0, err
		}
		o.drained.Broadcast()
	}
}
