package wal

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/raft"
)

// Store is a raft.LogStore with no gaps. It keeps an entry's index, term, type and
// data. It is safe for concurrent use. A change that was refused for lack of room may be
// tried again, and after any other failure the Store must not be used.
type Store struct {
	shelf shelf

	// writing is held for the whole of a change, and guards the fields up to mu.
	writing sync.Mutex
	used    int64 // sectors of the active segment
	buffer  []byte
	// These wait for work in the background: the next segment, if it has been
	// asked for, and the removal of old ones.
	spare       func() (*segment, error)
	removal     func() error
	awaitsSpare atomic.Bool

	// A change takes mu only once it is synced, so reads never wait for that.
	mu        sync.RWMutex
	segments  []*segment
	directory directory
}

var _ raft.LogStore = (*Store)(nil)

// Create makes a folder with an empty log. The caller syncs the folder's parent.
func Create(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	return create(shelf{systemFolder(path), firstSegmentSectors})
}

func create(on shelf) error {
	first, err := on.makeSegment(0, always)
	if err != nil {
		return err
	}
	return first.Close()
}

// Open checks all of a log, drops a torn tail, and makes the rest durable.
func Open(path string) (*Store, error) { return open(shelf{systemFolder(path), firstSegmentSectors}) }

// OpenForReading is Open for a Store that must not be changed. It leaves the files as they are.
func OpenForReading(path string) (*Store, error) {
	s, _, err := load(shelf{systemFolder(path), firstSegmentSectors})
	return s, err
}

func open(on shelf) (*Store, error) {
	s, end, err := load(on)
	if err != nil {
		return nil, err
	}
	if err := s.rewrite(end); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func load(on shelf) (*Store, tail, error) {
	s := &Store{shelf: on, buffer: make([]byte, 0, writeBytes), removal: func() error { return nil }}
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
	if s.spare != nil {
		if spare, failure := s.spare(); failure == nil { // else nothing depended on it
			err = errors.Join(err, spare.Close())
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
	if len(s.directory.places) == 0 {
		return 0, 0
	}
	return s.directory.first, s.directory.next() - 1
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
	s.mu.RLock()
	if index < s.directory.first || index >= s.directory.next() {
		s.mu.RUnlock()
		return raft.ErrLogNotFound
	}
	where := s.directory.places[index-s.directory.first]
	holder := s.segments[where.segment-s.segments[0].number]
	holder.reading.Add(1)
	defer holder.reading.Done()
	s.mu.RUnlock()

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
	h := header{first: s.directory.first, next: s.directory.next()}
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
	h := header{first: s.directory.first, next: s.directory.next()}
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
	needed := s.active().number // for the batch that says so
	if err := s.commit(h, nil); err != nil {
		return err
	}
	if len(s.directory.places) > 0 {
		needed = s.directory.places[0].segment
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

	s.mu.Lock()
	defer s.mu.Unlock()
	s.directory.apply(h, places)
	if s.used = end; successor != nil {
		s.segments, s.used, s.spare = append(s.segments, successor), 0, nil
	}
	return nil
}

// successor returns the next segment if a batch that ends at a sector fills the
// active one. It is there before that batch is, so a full last segment means a lost one.
func (s *Store) successor(end int64) (*segment, error) {
	active := s.active()
	makeNext := func() (*segment, error) { return s.shelf.makeSegment(active.number+1, s.awaitsSpare.Load) }
	if s.spare == nil && end >= active.capacity/2 {
		spare := sync.OnceValues(makeNext)
		go func() { _, _ = spare() }()
		s.spare = spare
	}
	if end < active.capacity {
		return nil, nil
	}
	s.awaitsSpare.Store(true)
	defer s.awaitsSpare.Store(false)
	if _, err := s.spare(); errors.Is(err, syscall.ENOSPC) { // which may be long past
		s.spare = sync.OnceValues(makeNext)
	}
	return s.spare()
}

// removeBefore reports a failure of its previous call.
func (s *Store) removeBefore(number uint64) error {
	count := number - s.segments[0].number
	if err := s.removal(); err != nil || count == 0 {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.segments[:count]
	s.segments = slices.Clone(s.segments[count:])
	removal := sync.OnceValue(func() error { return s.shelf.removeSegments(old) })
	go func() { _ = removal() }()
	s.removal = removal
	return nil
}
