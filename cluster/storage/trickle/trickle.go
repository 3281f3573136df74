// Package trickle does a node's bulky disk work in small pieces. A disk serves its
// requests in turn, and clients wait for each of the log's.
package trickle

import (
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// A disk takes about a millisecond to write or to discard a piece.
	writeBytes   = 128 << 10
	discardBytes = 1 << 20
	// discardRest is how many times as long as a piece took the disk is then left alone.
	discardRest = 3
	// discardPatience keeps files that go faster than that from filling the disk.
	discardPatience = 10 * time.Second
)

// Pacer keeps what is written to a file from piling up in the system's cache.
type Pacer struct {
	// File is the file that is written, by this descriptor or another.
	File    *os.File
	waiting int
}

// Wrote counts bytes, and sends each piece to the disk. That does not make it durable.
func (p *Pacer) Wrote(bytes int) error {
	if p.waiting += bytes; p.waiting < writeBytes {
		return nil
	}
	p.waiting = 0
	return writeBack(p.File)
}

// discarding is held for the whole of one file.
var discarding sync.Mutex

// Discard closes a file that nothing reads any more, and whose removal is synced. The
// system would free all of it at once, so it is cut down piece by piece before that.
// A file that still has a name, such as a link that an operator made, is left whole.
func Discard(file *os.File) {
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return
	}
	giveUp := time.Now().Add(discardPatience)
	discarding.Lock()
	defer discarding.Unlock()
	for size := info.Size() - discardBytes; size > 0 && time.Now().Before(giveUp); size -= discardBytes {
		began := time.Now()
		if file.Truncate(size) != nil {
			return
		}
		time.Sleep(discardRest * time.Since(began))
	}
}
