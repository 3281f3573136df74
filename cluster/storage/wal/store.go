package wal

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Store is a raft.LogStore with no gaps. It keeps an entry's index, term, type and
// data. It is safe for concurrent use. A change that was refused for lack of room may be
// tried again, and after any other failure the Store must not be used.
type Store struct {
	folder Folder

	// writing is held for the whole of a change, and guards the fields up to mu.
	writing sched.Gate
	used    int64  // sectors of the active segment
	buffer  []byte // kept from one batch to the next
	// next is the segment after the active one, which is made in the background. It is
	// nil until the active one is half full. awaitsNext says that a change is waiting for it.
	next       func() (*segment, error)
	awaitsNext atomic.Bool
	// removal waits for the last removal of old segments, which runs in the background too.
	removal func() error

	// A change takes mu only once it is synced, so reads never wait for a sync.
	mu       sync.RWMutex
	segments []*segment
	table    table
}

var _ raft.LogStore = (*Store)(nil)

// Create makes a folder with an empty log. The caller syncs the folder's parent.
func Create(folder Folder) error {
	if err := folder.FS.MkdirAll(folder.Path); err != nil {
		return err
	}
	first, err := folder.makeSegment(0, always)
	if err != nil {
		return err
	}
	return first.Close()
}

// Open checks all of a log, drops a torn tail, and makes the rest durable.
func Open(folder Folder) (*Store, error) {
	s, end, err := load(folder)
	if err != nil {
		return nil, err
	}
	if err := s.rewrite(end); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenForReading is Open for a Store that must not be changed. It leaves the files as they are.
func OpenForReading(folder Folder) (*Store, error) {
	s, _, err := load(folder)
	return s, err
}

func load(folder Folder) (*Store, tail, error) {
	s := &Store{folder: folder, removal: func() error { return nil }}
	end, err := s.replay()
	if err != nil {
		return nil, end, errors.Join(err, s.Close())
	}
	return s, end, nil
}

// Close waits for the work in the background.
func (s *Store) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.removal()
	if s.next != nil {
		if next, failure := s.next(); failure == nil { // a failure does not matter, as nothing needed it
			err = errors.Join(err, next.Close())
		}
	}
	for _, kept := range s.segments {
		err = errors.Join(err, kept.Close())
	}
	return err
}

// Segments returns how many files hold the log. Each stays open.
func (s *Store) Segments() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.segments)
}

func (s *Store) active() *segment { return s.segments[len(s.segments)-1] }

func (s *Store) bounds() (first, last uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.table.places) == 0 {
		return 0, 0
	}
	return s.table.first, s.table.next() - 1
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	return s.get(index, math.MaxUint32, entry)
}

// GetHead is GetLog, but it reads none of the entry's data.
func (s *Store) GetHead(index uint64, entry *raft.Log) error { return s.get(index, 0, entry) }

// get reads an entry, with at most dataBytes of its data.
func (s *Store) get(index uint64, dataBytes int64, entry *raft.Log) error {
	s.mu.RLock()
	if index < s.table.first || index >= s.table.next() {
		s.mu.RUnlock()
		return raft.ErrLogNotFound
	}
	where := s.table.places[index-s.table.first]
	holder := s.segments[where.segment-s.segments[0].number]
	holder.reading.Add(1)
	defer holder.reading.Done()
	s.mu.RUnlock()

	where.to = min(where.to, where.from+entryHeaderBytes+dataBytes)
	content, err := holder.read(where)
	if err == nil {
		*entry = decodeEntry(index, content)
	}
	return err
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends all of the entries or none, and returns once they are synced.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	h := header{first: s.table.first, next: s.table.next()}
	if h.first == h.next {
		h.first, h.next = entries[0].Index, entries[0].Index
	}
	for i, entry := range entries {
		if due := h.next + uint64(i); entry.Index != due {
			return fmt.Errorf("entry %d cannot be appended where %d is due", entry.Index, due)
		}
	}
	return s.commit(h, entries)
}

// DeleteRange deletes the oldest entries or the newest, all of them or none.
func (s *Store) DeleteRange(from, to uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	h := header{first: s.table.first, next: s.table.next()}
	switch {
	case h.first == h.next || max(from, h.first) > min(to, h.next-1):
		return nil
	case from <= h.first:
		h.first = min(to, h.next-1) + 1
	case to >= h.next-1:
		h.next = from
	default:
		return fmt.Errorf("deleting entries %d to %d would leave a gap", from, to)
	}
	needed := s.active().number // it holds the batch that records the deletion
	if err := s.commit(h, nil); err != nil {
		return err
	}
	if len(s.table.places) > 0 {
		needed = s.table.places[0].segment
	}
	return s.removeBefore(needed)
}

// commit writes and syncs a batch, and then shows it to readers.
func (s *Store) commit(h header, entries []*raft.Log) error {
	active, places := s.active(), make([]place, len(entries))
	h.size = headerBytes
	for i, entry := range entries {
		from := s.used*contentBytes + h.size
		places[i] = place{active.number, from, from + entryHeaderBytes + int64(len(entry.Data))}
		h.size += places[i].to - from
	}
	end := s.used + sectorsFor(h.size)
	successor, err := s.successor(end)
	if err != nil {
		return err
	}

	var scratch [headerBytes]byte
	w := sectorWriter{segment: active, batch: s.used, next: s.used, buffer: s.buffer}
	w.write(h.appendTo(scratch[:0]))
	for _, entry := range entries {
		w.write(appendEntryHeader(scratch[:0], entry))
		w.write(entry.Data)
	}
	if err := w.finish(); err != nil {
		return err
	}
	s.buffer = w.buffer

	s.mu.Lock()
	defer s.mu.Unlock()
	s.table.apply(h, places)
	s.used = end
	if successor != nil {
		s.segments, s.used, s.next = append(s.segments, successor), 0, nil
	}
	return nil
}

// successor returns the next segment if the active one is full with end sectors, and otherwise nil.
// The next segment is durable before the batch that fills the active one is written. So if the
// last segment of a log is full, a segment has been lost.
func (s *Store) successor(end int64) (*segment, error) {
	active := s.active()
	if s.next == nil && end >= active.capacity/2 {
		s.preallocate(active.number + 1)
	}
	if end < active.capacity {
		return nil, nil
	}
	s.awaitsNext.Store(true)
	defer s.awaitsNext.Store(false)
	if _, err := s.next(); errors.Is(err, syscall.ENOSPC) { // there may be room by now
		s.preallocate(active.number + 1)
	}
	return s.next()
}

func (s *Store) preallocate(number uint64) {
	var made *segment
	wait := inBackground(func() (err error) {
		made, err = s.folder.makeSegment(number, s.awaitsNext.Load)
		return err
	})
	s.next = func() (*segment, error) {
		err := wait()
		return made, err
	}
}

// removeBefore starts to remove the segments before a number. Its error is that of the previous removal.
func (s *Store) removeBefore(number uint64) error {
	count := number - s.segments[0].number
	if err := s.removal(); err != nil || count == 0 {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.segments[:count]
	s.segments = slices.Clone(s.segments[count:])
	s.removal = inBackground(func() error { return s.folder.removeSegments(old) })
	return nil
}

// inBackground starts some work, and returns a function that waits for its result.
func inBackground(work func() error) (wait func() error) {
	var err error
	var running sync.WaitGroup
	running.Go(func() { err = work() })
	return func() error {
		running.Wait()
		return err
	}
}
