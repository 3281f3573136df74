package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// slowestBytesPerSecond is the speed below which a disk counts as stuck.
const slowestBytesPerSecond = 16 << 20

// guard is the way to one store's files. It stops the node at the first failure.
type guard struct {
	path  string
	fatal func(error)
	*writer
}

// writer knows whether a write to any of the stores is stuck.
type writer struct {
	writing sync.Mutex
	due     atomic.Pointer[time.Time] // when the write under way should be done
	// makeRoom frees the space of what matters less than these writes.
	makeRoom func()
}

// write runs a write of about size bytes. After one has failed, nobody knows
// what is on the disk, so there is no going on. The exception is a disk that has
// refused the bytes for lack of room, as both stores can then start the write again.
func (g guard) write(size int, do func() error) {
	g.writing.Lock()
	defer g.writing.Unlock()
	due := time.Now().Add(time.Duration(size) * (time.Second / slowestBytesPerSecond))
	g.due.Store(&due)
	defer g.due.Store(nil)
	err := survive(do)
	if op := failedOperation(err); errors.Is(err, syscall.ENOSPC) && (op == "write" || op == "open") {
		g.makeRoom()
		err = survive(do)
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
	if err := survive(do); err != nil {
		g.fatal(damaged(g.path, err))
	}
}

// survive turns into errors the panics and faults that a damaged page causes in bolt.
func survive(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its pages are inconsistent (%v)", cause)
		}
	}()
	return do()
}

func (w *writer) overdue() time.Duration {
	if due := w.due.Load(); due != nil {
		return max(time.Since(*due), 0)
	}
	return 0
}
