package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// slowestBytesPerSecond is the speed below which a disk counts as stuck.
const slowestBytesPerSecond = 16 << 20

// guard runs the reads and writes of one store, and stops the node at the first failure.
type guard struct {
	path  string
	fatal func(error)
	*writer
}

// writer lets the log and the stable store write one at a time, and knows whether a write is stuck.
type writer struct {
	writing sched.Gate
	// due is when the write under way should be done, as a time.Duration since opened. It is 0 between writes.
	due    atomic.Int64
	opened time.Time
	// makeRoom frees the space of a snapshot that is being written, which matters less than these writes.
	makeRoom func()
}

// write runs a write of about size bytes. After a failed write nobody knows what is on
// the disk, so the node stops. The exception is a disk that has refused the bytes for lack
// of room: both stores can then start the write again.
func (g guard) write(size int, do func() error) {
	g.writing.Lock()
	defer g.writing.Unlock()
	allowed := time.Duration(size) * (time.Second / slowestBytesPerSecond)
	g.due.Store(max(int64(time.Since(g.opened)+allowed), 1))
	defer g.due.Store(0)
	err := catchPanics(do)
	if op := failedOperation(err); errors.Is(err, syscall.ENOSPC) && (op == "write" || op == "open") {
		g.makeRoom()
		err = catchPanics(do)
	}
	if err != nil {
		g.fatal(fmt.Errorf("cannot write to %s: %w", g.path, err))
	}
}

// failedOperation returns package os's name for the call that gave an error, if any.
func failedOperation(err error) string {
	if failure := new(fs.PathError); errors.As(err, &failure) {
		return failure.Op
	}
	return ""
}

// read runs a read, for which any error is damage.
func (g guard) read(do func() error) {
	if err := catchPanics(do); err != nil {
		g.fatal(damaged(g.path, err))
	}
}

// catchPanics returns as errors the panics and memory faults that a damaged page causes in bolt.
func catchPanics(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its pages are inconsistent (%v)", cause)
		}
	}()
	return do()
}

func (w *writer) overdue() time.Duration {
	if due := w.due.Load(); due != 0 {
		return max(time.Since(w.opened)-time.Duration(due), 0)
	}
	return 0
}
