package command

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
)

// scoreFiller fills a new sorted set with distinct members. A small set has no
// -0, here as in Redis, but one that ends up large must keep the sign even of
// the members that came while it was small.
type scoreFiller struct{ signed []scored }

func (f *scoreFiller) add(set *datastructs.SortedSet, item scored) (added bool) {
	added, _ = set.Set(item.Member, item.Score)
	if !set.IsPacked() {
		for _, earlier := range f.signed {
			set.Delete(earlier.Member) // to Set, 0 and -0 are one score
			set.Set(earlier.Member, earlier.Score)
		}
		f.signed = nil
	} else if item.Score == 0 && math.Signbit(item.Score) {
		f.signed = append(f.signed, item)
	}
	return added
}
