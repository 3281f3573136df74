package storage

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// crashingStore takes some writes, and silently drops the rest.
type crashingStore struct {
	vfs.KeyValues
	left *int
}

func (c crashingStore) Set(key, value []byte) error {
	if *c.left--; *c.left < 0 {
		return nil
	}
	return c.KeyValues.Set(key, value)
}

// release is how one stores a vote and reads it back.
type release struct {
	vote func(s *Stable, term uint64, candidate string)
	read func(s *Stable) string
}

var (
	thisRelease = release{
		vote: func(s *Stable, term uint64, candidate string) {
			_ = s.SetUint64([]byte(voteTermKey), term)
			_ = s.Set([]byte(voteCandidateKey), []byte(candidate))
		},
		read: func(s *Stable) string {
			term, _ := s.GetUint64([]byte(voteTermKey))
			candidate, _ := s.Get([]byte(voteCandidateKey))
			return fmt.Sprintf("%d %s", term, candidate)
		},
	}
	level1Release = release{
		vote: func(s *Stable, term uint64, candidate string) {
			s.save(voteTermKey, binary.AppendUvarint(nil, term))
			s.save(voteCandidateKey, []byte(candidate))
		},
		read: func(s *Stable) string {
			encoded, _ := s.load(voteTermKey)
			term, _ := binary.Uvarint(encoded)
			candidate, _ := s.load(voteCandidateKey)
			return fmt.Sprintf("%d %s", term, candidate)
		},
	}
)

// crashInVote has one release vote for a in term 5, and another crash after some of the
// writes of a vote for b in term 300. It returns what each release then reads.
func crashInVote(t *testing.T, first, second release, writes int) (here, atLevel1 string) {
	dir := t.TempDir()
	must(t, withStores(dir, WAL, func(s *Stores) {
		first.vote(s.Stable, 5, "a")
		s.Stable.store = crashingStore{s.Stable.store, &writes}
		second.vote(s.Stable, 300, "b")
	}))
	must(t, withStores(dir, WAL, func(s *Stores) { here, atLevel1 = thisRelease.read(s.Stable), level1Release.read(s.Stable) }))
	return here, atLevel1
}

func TestACrashNeverPairsATermWithAnotherTermsCandidate(t *testing.T) {
	for i, c := range []struct {
		first, second  release
		writes         int
		here, atLevel1 string
	}{
		{thisRelease, thisRelease, 0, "5 a", "5 (nobody)"},
		{thisRelease, thisRelease, 1, "300 b", "300 (nobody)"},
		{level1Release, thisRelease, 1, "5 (nobody)", "5 (nobody)"},
		{level1Release, thisRelease, 2, "300 b", "300 (nobody)"},
		{thisRelease, level1Release, 1, "300 (nobody)", "300 (nobody)"},
		{thisRelease, level1Release, 2, "300 (nobody)", "300 b"},
		{level1Release, level1Release, 1, "300 (nobody)", "300 a"}, // that release's own fault
	} {
		if here, atLevel1 := crashInVote(t, c.first, c.second, c.writes); here != c.here || atLevel1 != c.atLevel1 {
			t.Errorf("case %d: the vote reads %q, and %q at level 1; want %q and %q", i, here, atLevel1, c.here, c.atLevel1)
		}
	}
}
