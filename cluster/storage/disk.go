package storage

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// slowestBytesPerSecond is the speed below which a disk counts as stuck.
const slowestBytesPerSecond = 16 << 20

// disk is the way to the log's file. It stops the node at the first failure, and
// knows whether a write is stuck.
type disk struct {
	path  string
	fatal func(error)

	writing sync.Mutex
	due     atomic.Pointer[time.Time] // when the write under way should be done
}

// write runs a write of about size bytes. After one has failed, nobody knows
// what is on the disk, so there is no going on.
func (d *disk) write(size int, do func() error) {
	d.writing.Lock()
	defer d.writing.Unlock()
	due := time.Now().Add(time.Duration(size) * (time.Second / slowestBytesPerSecond))
	d.due.Store(&due)
	defer d.due.Store(nil)
	if err := d.survive(do); err != nil {
		d.fatal(fmt.Errorf("cannot write to %s: %w", d.path, err))
	}
}

// read runs a read, for which any error is damage.
func (d *disk) read(do func() error) {
	if err := d.survive(do); err != nil {
		d.fatal(&DamageError{d.path, err})
	}
}

// survive turns into errors the panics and faults that a damaged page causes in bolt.
func (d *disk) survive(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its pages are inconsistent (%v)", cause)
		}
	}()
	return do()
}

func (d *disk) overdue() time.Duration {
	if due := d.due.Load(); due != nil {
		return max(time.Since(*due), 0)
	}
	return 0
}
