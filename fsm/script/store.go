package script

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

var errStoreFull = refusef("ERR the loaded scripts would exceed the limit of %d MiB: use SCRIPT FLUSH, and pass what varies as arguments", limits.LoadedScriptsBytes/limits.MiB)

// retention says how long a Store keeps a script. Scripts that came by EVAL are evicted by the CLOCK algorithm.
type retention uint8

const (
	idle   retention = iota // came by EVAL, and goes when the hand reaches it
	used                    // came by EVAL, and has run since the hand last passed
	loaded                  // came by SCRIPT LOAD
	tenures
)

// Store is the scripts that EVALSHA can run, by SHA.
type Store struct {
	// The scripts of EVAL are kept apart, so that the clock's hand never walks over the loaded ones.
	loaded, evaluated           *datastructs.Dict[retention]
	loadedBytes, evaluatedBytes int
	// hand is a rank in evaluated. It goes round, and forgets the idle scripts.
	hand int
}

// NewStore returns an empty Store.
func NewStore(seed datastructs.Seed) *Store {
	return &Store{loaded: datastructs.NewDict[retention](seed), evaluated: datastructs.NewDict[retention](seed)}
}

// Clone returns an independent copy, in constant time.
func (s *Store) Clone() *Store {
	clone := *s
	clone.loaded, clone.evaluated = s.loaded.Clone(), s.evaluated.Clone()
	return &clone
}

// Len returns the number of scripts.
func (s *Store) Len() int { return s.loaded.Len() + s.evaluated.Len() }

// Bytes returns about how much memory the scripts take.
func (s *Store) Bytes() int { return s.loadedBytes + s.evaluatedBytes }

// Source returns the script that has a SHA, in lower case.
func (s *Store) Source(sha string) (source string, found bool) {
	entry, found := s.loaded.Get(sha)
	if !found {
		entry, found = s.evaluated.Get(sha)
	}
	return entry.Text(), found
}

// All yields each script's source, and whether it is kept for good.
func (s *Store) All() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for _, dict := range []*datastructs.Dict[retention]{s.loaded, s.evaluated} {
			for entry := range dict.All() {
				if !yield(entry.Text(), entry.Value == loaded) {
					return
				}
			}
		}
	}
}

// Load keeps a script for good.
func (s *Store) Load(sha, source string) error {
	if _, found := s.loaded.Get(sha); found {
		return nil
	}
	if s.loadedBytes+len(source)+entryBytes > limits.LoadedScriptsBytes {
		return errStoreFull
	}
	s.forget(sha)
	s.put(sha, source, loaded)
	return nil
}

// Use notes that a script is being run, and keeps the script for as long as it is run now and then.
func (s *Store) Use(sha, source string) {
	if _, found := s.loaded.Get(sha); found {
		return
	}
	entry, found := s.evaluated.Get(sha)
	if !found {
		s.makeRoom(len(source) + entryBytes)
		s.put(sha, source, used)
	} else if entry.Value == idle {
		s.evaluated.Update(entry, used)
	}
}

func (s *Store) makeRoom(bytes int) {
	for s.evaluatedBytes+bytes > limits.EvalScriptsBytes {
		s.hand %= s.evaluated.Len()
		if entry := s.evaluated.At(s.hand); entry.Value == idle {
			s.forget(entry.Key())
		} else {
			s.evaluated.Update(entry, idle)
			s.hand++
		}
	}
}

func (s *Store) put(sha, source string, t retention) {
	dict, bytes := s.evaluated, &s.evaluatedBytes
	if t == loaded {
		dict, bytes = s.loaded, &s.loadedBytes
	}
	dict.Put(sha, source, t)
	*bytes += len(source) + entryBytes
}

func (s *Store) forget(sha string) {
	if entry, found := s.evaluated.Delete(sha); found {
		s.evaluatedBytes -= len(entry.Text()) + entryBytes
	}
}

// Encode writes the hand, a count, and each script's source and retention.
func (s *Store) Encode(e *wire.Encoder) {
	e.Uint(uint64(s.hand))
	e.Count(s.Len())
	for _, dict := range []*datastructs.Dict[retention]{s.loaded, s.evaluated} {
		for entry := range dict.All() {
			e.Text(entry.Text())
			e.Uint(uint64(entry.Value))
		}
	}
}

// DecodeStore reads what Encode wrote.
func DecodeStore(d *wire.Decoder, seed datastructs.Seed) *Store {
	s := NewStore(seed)
	s.hand = d.Below(limits.EvalScriptsBytes)
	for range d.Items() {
		source := d.Text()
		s.put(SHA(source), source, retention(d.Below(int(tenures))))
	}
	return s
}
