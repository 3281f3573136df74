package usage

import (
	"math/rand/v2"
	"testing"
)

func TestStampsAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, hashes := range []uint32{1, 7, 40, 3000} {
		var got stamps
		want := map[uint32]stamp{}
		for range 50_000 {
			hash := 1 + random.Uint32N(hashes)
			known, isKnown := want[hash]
			if value, found := got.get(hash); value != known || found != isKnown {
				t.Fatalf("%d has %d, %t; want %d, %t", hash, value, found, known, isKnown)
			}
			var wasThere bool
			if random.IntN(3) == 0 {
				wasThere = got.remove(hash)
				delete(want, hash)
			} else {
				want[hash] = stamp(random.Uint32N(5))
				wasThere = !got.put(hash, want[hash])
			}
			if wasThere != isKnown || got.count != len(want) {
				t.Fatalf("%d was there: %t, of %d; want %t, of %d", hash, wasThere, got.count, isKnown, len(want))
			}
		}
	}
}
