package wal

import (
	"sync"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// segment is one file of the log.
type segment struct {
	vfs.File
	number uint64
	path   string
	// capacity is how many sectors the file is made with. The batch that reaches the last
	// of them may make the file longer. The batch after that begins the next segment.
	capacity int64
	// reading counts the reads that its removal must wait for.
	reading sync.WaitGroup
}

var zeros [writeBytes]byte

func always() bool { return true }

// blank fills sectors with zeros. It syncs each piece, so that appends to another segment never
// wait behind more than one piece. Once an append waits for this segment, the rest has one sync.
func (s *segment) blank(from, to int64, isAwaited func() bool) error {
	for at, end := from*sectorBytes, to*sectorBytes; at < end; at += writeBytes {
		if _, err := s.WriteAt(zeros[:min(writeBytes, end-at)], at); err != nil {
			return err
		}
		if at+writeBytes < end && isAwaited() {
			continue
		}
		if err := s.SyncData(); err != nil {
			return err
		}
	}
	return nil
}

// read returns the content at a place.
func (s *segment) read(p place) ([]byte, error) {
	begin := p.from / contentBytes
	sectors := make([]byte, (sectorsFor(p.to)-begin)*sectorBytes)
	if _, err := s.ReadAt(sectors, begin*sectorBytes); err != nil {
		return nil, s.damaged(err)
	}
	for i := range int64(len(sectors) / sectorBytes) {
		if err := sector(sectors[i*sectorBytes:]).check(s.number, begin+i); err != nil {
			return nil, s.damaged(err)
		}
	}
	return contentOf(sectors)[p.from-begin*contentBytes : p.to-begin*contentBytes], nil
}

func (s *segment) damaged(cause error) error { return &DamageError{s.path, cause} }
