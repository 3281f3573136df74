package transaction

import "hash/maphash"

const (
	keySetEntryBytes = 32
	// keptKeys is the most for which an empty keySet keeps room.
	keptKeys = 16
)

var keySeed = maphash.MakeSeed()

// keySet is for counting different keys. It has only their hashes, since the state machine has the keys.
type keySet map[uint64]struct{}

func (s *keySet) add(db int, keys []string) {
	if *s == nil {
		*s = keySet{}
	}
	for _, key := range keys {
		(*s)[maphash.String(keySeed, key)+uint64(db)] = struct{}{}
	}
}

func (s *keySet) reset() {
	if len(*s) > keptKeys {
		*s = nil
	}
	clear(*s)
}
