// Package trickle does a node's bulky disk work in small pieces. A disk serves its
// requests in turn, so a large one would hold up the log's syncs, which clients wait for.
package trickle

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

const (
	// A disk takes about a millisecond to write or to discard a piece.
	writeBytes   = 128 << 10
	discardBytes = 1 << 20
	// After discarding a piece, the disk is left alone for discardRest times as long as that took.
	discardRest = 3
	// discardTimeout is when the rest of a file is freed at once, so that files cannot
	// queue up and fill the disk.
	discardTimeout = 10 * time.Second
)

// Writer writes a file from its start, and keeps the bytes from piling up in the system's cache.
type Writer struct {
	File vfs.File
	// written counts all bytes, and sent those that have been sent to the disk.
	written, sent int64
}

// Write sends each full piece to the disk. That does not make the piece durable.
func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.File.WriteAt(p, w.written)
	w.written += int64(n)
	if err != nil || w.written-w.sent < writeBytes {
		return n, err
	}
	w.sent = w.written
	return n, w.File.WriteBack()
}

// Discarder frees the space of removed files, one file at a time. Its zero value is ready for use.
type Discarder struct {
	turn     sched.Gate
	running  sync.WaitGroup
	isClosed atomic.Bool
}

// Discard closes a file in the background. Nothing may read the file any more, and its removal
// must be synced. The system would free all of it at once, so it is first truncated piece by
// piece. A file that still has a name, such as a link that an operator made, is left whole.
func (d *Discarder) Discard(file vfs.File) {
	d.running.Go(func() {
		defer file.Close()
		if size, err := file.Size(); err == nil && file.IsUnlinked() {
			d.shrink(file, size)
		}
	})
}

func (d *Discarder) shrink(file vfs.File, size int64) {
	deadline := time.Now().Add(discardTimeout)
	d.turn.Lock()
	defer d.turn.Unlock()
	for size -= discardBytes; size > 0 && time.Now().Before(deadline) && !d.isClosed.Load(); size -= discardBytes {
		began := time.Now()
		if file.Truncate(size) != nil {
			return
		}
		time.Sleep(discardRest * time.Since(began))
	}
}

// Close frees at once what is left, and returns when all the files are closed.
func (d *Discarder) Close() {
	d.isClosed.Store(true)
	d.running.Wait()
}
