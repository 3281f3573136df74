package datastructs

import (
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// The constants of XXH64.
const (
	xxPrime1 = 0x9e3779b185ebca87
	xxPrime2 = 0xc2b2ae3d27d4eb4f
	xxPrime3 = 0x165667b19e3779f9
	xxPrime4 = 0x85ebca77c2b2ae63
	xxPrime5 = 0x27d4eb2f165667c5

	xxStripeBytes = 32
)

// hash is the upper half of a key's XXH64. It fixes the order of keys, so it must never change.
func (d *Dict[V]) hash(key string) uint32 {
	hash := uint32(xxh64(key, uint64(d.seed)) >> 32)
	if d.groupOf != nil {
		return d.groupOf(key)<<ungroupedBits | hash>>GroupBits
	}
	return hash
}

// xxh64 leaves only long keys to the library, which takes a seed only for a stream.
// That takes a fifth off a lookup whose memory is in the cache.
func xxh64(key string, seed uint64) uint64 {
	if len(key) >= xxStripeBytes {
		return streamedXXH64(key, seed)
	}
	h := seed + xxPrime5 + uint64(len(key))
	for ; len(key) >= 8; key = key[8:] {
		h ^= bits.RotateLeft64(binary.LittleEndian.Uint64([]byte(key[:8]))*xxPrime2, 31) * xxPrime1
		h = bits.RotateLeft64(h, 27)*xxPrime1 + xxPrime4
	}
	if len(key) >= 4 {
		h ^= uint64(binary.LittleEndian.Uint32([]byte(key[:4]))) * xxPrime1
		h, key = bits.RotateLeft64(h, 23)*xxPrime2+xxPrime3, key[4:]
	}
	for i := range len(key) {
		h = bits.RotateLeft64(h^uint64(key[i])*xxPrime5, 11) * xxPrime1
	}
	h = (h ^ h>>33) * xxPrime2
	h = (h ^ h>>29) * xxPrime3
	return h ^ h>>32
}

func streamedXXH64(key string, seed uint64) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.WriteString(key) // documented never to fail
	return digest.Sum64()
}
