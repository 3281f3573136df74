package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Stable holds the term and the vote, each followed by its checksum.
type Stable struct {
	store vfs.KeyValues
	guard guard
	// pendingVoteTerm is the term of a vote whose candidate has not been set yet.
	// It needs no lock, as only Raft's main loop votes.
	pendingVoteTerm []byte
}

// Set implements raft.StableStore.
func (s *Stable) Set(key, value []byte) error {
	switch string(key) {
	case voteTermKey:
		s.pendingVoteTerm = value
	case voteCandidateKey:
		s.storeVote(value)
	default:
		s.save(string(key), value)
	}
	return nil
}

func (s *Stable) save(key string, value []byte) {
	sealed := binary.LittleEndian.AppendUint32(slices.Clone(value), wire.Checksum(0, value))
	s.guard.write(0, func() error { return s.store.Set([]byte(key), sealed) })
}

// Get returns bolt's own error for a missing key, since Raft recognises that error by its text.
func (s *Stable) Get(key []byte) (value []byte, missing error) {
	if string(key) == voteCandidateKey {
		return s.loadCandidate()
	}
	return s.load(string(key))
}

func (s *Stable) load(key string) (value []byte, missing error) {
	s.guard.read(func() error {
		sealed, err := s.store.Get([]byte(key))
		if errors.Is(err, raftboltdb.ErrKeyNotFound) {
			missing = err
			return nil
		}
		size := len(sealed) - crc32.Size
		if err == nil && (size < 0 || binary.LittleEndian.Uint32(sealed[size:]) != wire.Checksum(0, sealed[:size])) {
			err = wire.ErrChecksum
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		value = sealed[:size]
		return nil
	})
	return value, missing
}

// SetUint64 implements raft.StableStore.
func (s *Stable) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.AppendUvarint(nil, value))
}

// GetUint64 implements raft.StableStore.
func (s *Stable) GetUint64(key []byte) (uint64, error) {
	encoded, err := s.Get(key)
	value, _ := binary.Uvarint(encoded)
	return value, err
}
