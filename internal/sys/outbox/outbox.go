// Package outbox writes to a connection without ever making the writer wait.
package outbox

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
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
	// Meter, if set before the first write, is told of each change in the memory that
	// the queue holds. It must not call the Outbox, but for Progress.
	Meter func(bytes int)

	conn net.Conn
	raw  *rawio.Socket
	sent atomic.Int64 // from the queue

	mu      sync.Mutex
	drained sync.Cond
	queue   []chunk
	pending int // bytes queued or being written
	held    int // the memory that they take
	err     error
}

// chunk is the bytes of one write to the connection.
type chunk struct {
	bytes []byte
	// frees is the memory that is let go once they are written. The chunks of a shared
	// slice keep all of it alive until the last.
	frees int
}

// New returns the Outbox of a connection that nothing else writes to.
func New(conn net.Conn) *Outbox {
	o := &Outbox{Meter: func(int) {}, conn: conn, raw: rawio.New(conn)}
	o.drained.L = &o.mu
	return o
}

// Write sends or queues a copy of p. It fails once an earlier write has.
func (o *Outbox) Write(p []byte) (int, error) { return o.send(p, false) }

// Share is Write with no copy, for bytes that will never be changed. Its error
// is left for WaitBelow to report.
func (o *Outbox) Share(p []byte) { _, _ = o.send(p, true) }

func (o *Outbox) send(p []byte, isShared bool) (int, error) {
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
	held := len(rest)
	if isShared && len(rest) > chunkBytes {
		held = cap(p)
		o.enqueueShared(rest, held)
	} else {
		o.enqueueCopy(rest)
	}
	o.pending, o.held = o.pending+len(rest), o.held+held
	o.Meter(held)
	if idle {
		go o.drain()
	}
	return len(p), nil
}

func (o *Outbox) enqueueShared(p []byte, held int) {
	for piece := range slices.Chunk(p, chunkBytes) {
		o.queue = append(o.queue, chunk{bytes: piece})
	}
	o.queue[len(o.queue)-1].frees = held
}

func (o *Outbox) enqueueCopy(p []byte) {
	for piece := range slices.Chunk(p, chunkBytes) {
		if len(o.queue) == 0 || len(o.queue[len(o.queue)-1].bytes)+len(piece) > chunkBytes {
			o.queue = append(o.queue, chunk{})
		}
		last := &o.queue[len(o.queue)-1] // if it is shared it has no spare capacity, and is copied
		last.bytes, last.frees = append(last.bytes, piece...), last.frees+len(piece)
	}
}

// Progress changes whenever the other end takes bytes. The system wakes a writer only
// once much of its buffer is free, so for a slow reader the queue alone would not show that.
func (o *Outbox) Progress() int64 { return o.sent.Load() - int64(rawio.Queued(o.conn)) }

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
		next := o.queue[0]
		o.queue[0], o.queue = chunk{}, o.queue[1:]
		o.mu.Unlock()
		_, err := o.conn.Write(next.bytes)
		o.sent.Add(int64(len(next.bytes)))
		o.mu.Lock()
		freed := next.frees
		if o.pending -= len(next.bytes); err != nil || o.pending == 0 {
			o.queue, o.pending, o.err, freed = nil, 0, err, o.held
		}
		o.held -= freed
		o.Meter(-freed)
		o.drained.Broadcast()
	}
}
