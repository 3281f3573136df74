package replica

import (
	"context"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// readPatience is how long a write waits for the reads that are under way. It is a
// little more than fsm.ReadTurn, so that only a slow command makes it fork the state.
const readPatience = fsm.ReadTurn + time.Millisecond

// access is the replica's lock. It lets in one write or any number of reads, in turns, as a
// sync.RWMutex does. But a read can give up waiting, and a write does not wait for a long
// read: it leaves the state to that read, and goes on with a fork.
type access struct {
	mu sync.Mutex
	// inside has those who may read now. While a write runs or waits, others gather in waiting.
	inside, waiting *cohort
	isWriting       bool
	left            sched.Signal
}

// cohort is those who are let in between two writes.
type cohort struct {
	reader fsm.Reader
	// admitted is closed once they may go in.
	admitted chan struct{}
	// An inspector looks at the machine itself, so a write always waits for it.
	readers, inspectors int
	// release is set if they have been left behind, and is called once they have all gone.
	release func()
}

func newAccess(reader fsm.Reader) *access {
	return &access{inside: &cohort{reader: reader}, left: sched.NewSignal()}
}

// join returns the cohort that a newcomer is in, and a channel to wait on unless that is inside.
func (a *access) join(count func(*cohort)) (*cohort, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.isWriting {
		count(a.inside)
		return a.inside, nil
	}
	if a.waiting == nil {
		a.waiting = &cohort{admitted: make(chan struct{})}
	}
	count(a.waiting)
	return a.waiting, a.waiting.admitted
}

func (a *access) leave(c *cohort, count func(*cohort)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	count(c)
	if c.release != nil && c.readers == 0 {
		c.release()
	} else if a.isWriting && c == a.inside {
		a.left.Raise()
	}
}

// read reports false, and does nothing, if a write keeps it out for a timeout.
func (a *access) read(timeout time.Duration, read func(fsm.Reader)) bool {
	c, admitted := a.join(func(c *cohort) { c.readers++ })
	defer a.leave(c, func(c *cohort) { c.readers-- })
	if admitted != nil {
		select {
		case <-admitted:
		case <-time.After(timeout):
			return false
		}
	}
	read(c.reader)
	return true
}

// inspect reports false, and does nothing, if a write keeps it out until ctx ends. look must be brief.
func (a *access) inspect(ctx context.Context, look func()) bool {
	c, admitted := a.join(func(c *cohort) { c.inspectors++ })
	defer a.leave(c, func(c *cohort) { c.inspectors-- })
	if admitted != nil {
		select {
		case <-admitted:
		case <-ctx.Done():
			return false
		}
	}
	look()
	return true
}

// beginWrite keeps others out until endWrite. One goroutine calls both. If reads are still going on,
// it calls fork, and the function that this returns once they have ended.
func (a *access) beginWrite(fork func() (release func())) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isWriting = true
	c := a.inside
	if c.readers == 0 && c.inspectors == 0 {
		return
	}
	for patience := time.After(readPatience); c.inspectors > 0 || (c.readers > 0 && patience != nil); a.mu.Lock() {
		a.mu.Unlock()
		select {
		case <-a.left:
		case <-patience:
			patience = nil
		}
	}
	if c.readers > 0 {
		c.release, a.inside = fork(), &cohort{}
	}
}

// endWrite lets in those who have been waiting.
func (a *access) endWrite(reader fsm.Reader) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting != nil {
		a.inside, a.waiting = a.waiting, nil
		defer close(a.inside.admitted)
	}
	a.inside.reader, a.isWriting = reader, false
}
