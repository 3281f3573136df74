// Package logqueue stands between a logger and an output that may block or fail, such
// as a pipe whose reader has stopped. A line that cannot be written is dropped and counted.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// capacityBytes is how much may wait for the output: some thousands of lines.
const capacityBytes = 1 << 20

// Queue is an io.Writer that never waits. Each write is one line.
type Queue struct {
	dropped atomic.Int64

	mu      sync.Mutex
	changed sync.Cond
	lines   [][]byte
	bytes   int
	// isWriting means that a line has left the queue, and the output has yet to take it.
	isWriting bool
}

// New returns a Queue whose lines wait for Run.
func New() *Queue {
	q := &Queue{}
	q.changed.L = &q.mu
	return q
}

// Dropped counts the lines that were never written.
func (q *Queue) Dropped() int64 { return q.dropped.Load() }

// Write queues a line. An empty queue takes one of any length.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) > 0 && q.bytes+len(line) > capacityBytes {
		q.dropped.Add(1)
	} else {
		q.lines, q.bytes = append(q.lines, bytes.Clone(line)), q.bytes+len(line)
		q.changed.Broadcast()
	}
	return len(line), nil
}

// Run writes the lines for as long as the process lives. Once the output has caught up
// after some were dropped, it calls reportGap with their number, which may log it.
func (q *Queue) Run(output io.Writer, reportGap func(lines int64)) {
	var reported int64
	for {
		line, isLast := q.take()
		if _, err := output.Write(line); err != nil {
			q.dropped.Add(1)
		} else if dropped := q.Dropped(); isLast && dropped > reported {
			reportGap(dropped - reported)
			reported = dropped
		}
	}
}

// take ends the last write, and waits for the next line.
func (q *Queue) take() (line []byte, isLast bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.isWriting = false
	q.changed.Broadcast()
	for len(q.lines) == 0 {
		q.changed.Wait()
	}
	line, q.lines[0] = q.lines[0], nil
	q.lines, q.bytes, q.isWriting = q.lines[1:], q.bytes-len(line), true
	return line, len(q.lines) == 0
}

// Flush waits until all is written. What is left after some time is dropped, so the
// next line is the first in the queue either way.
func (q *Queue) Flush(patience time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	isLate := false
	timer := time.AfterFunc(patience, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		isLate = true
		q.changed.Broadcast()
	})
	defer timer.Stop()
	for (len(q.lines) > 0 || q.isWriting) && !isLate {
		q.changed.Wait()
	}
	q.dropped.Add(int64(len(q.lines)))
	q.lines, q.bytes = nil, 0
}
