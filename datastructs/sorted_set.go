package datastructs

import (
	"iter"
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// indexEntryBytes is what a member of a large SortedSet costs beyond its text.
const indexEntryBytes = 72

// Scored is a member of a SortedSet with its score, which is never NaN.
type Scored struct {
	Member string
	Score  float64
}

// Compare orders by score, and then by member.
func (a Scored) Compare(b Scored) int {
	switch {
	case a.Score < b.Score:
		return -1
	case a.Score > b.Score:
		return 1
	}
	return strings.Compare(a.Member, b.Member)
}

func scoredOf(e Entry[float64]) Scored { return Scored{e.Key(), e.Value} }

// SortedSet holds distinct members in the order of Scored.Compare. It finds,
// adds, ranks and seeks in logarithmic time.
type SortedSet struct {
	ChangeMark
	packed  packedScores // the contents while index is nil
	index   *scoreIndex
	seed    Seed
	journal *Journal // nil if the set was packed when it began to record
}

// scoreIndex has each member in both of its parts, which share the bytes.
type scoreIndex struct {
	scores    *Dict[float64]
	order     *Tree[Scored]
	textBytes int64
}

// NewSortedSet returns an empty SortedSet.
func NewSortedSet(seed Seed) *SortedSet { return &SortedSet{seed: seed} }

// Clone returns an independent copy, in constant time.
func (z *SortedSet) Clone() *SortedSet {
	clone := &SortedSet{packed: z.packed, seed: z.seed}
	if !z.IsPacked() {
		clone.index = z.index.clone()
	}
	return clone
}

// Record has later changes noted in a journal, or with nil in none.
func (z *SortedSet) Record(j *Journal) {
	if j != nil && z.IsPacked() {
		z.recordWhole(j)
	} else {
		z.journal = j
	}
}

// recordWhole notes contents that will be replaced, and not changed in place.
func (z *SortedSet) recordWhole(j *Journal) {
	packed, index := z.packed, z.index
	j.Add(int(z.Bytes()), func() { z.packed, z.index = packed, index })
}

// IsPacked reports whether the set still has its compact form.
func (z *SortedSet) IsPacked() bool { return z.index == nil }

// Len returns the number of members.
func (z *SortedSet) Len() int {
	if z.IsPacked() {
		return z.packed.pairs.len()
	}
	return z.index.order.Len()
}

// Bytes estimates the memory that the set takes, from its contents alone.
func (z *SortedSet) Bytes() int64 {
	if z.IsPacked() {
		return int64(len(z.packed.pairs))
	}
	return z.index.textBytes + int64(z.Len())*indexEntryBytes
}

// Score returns the score of a member.
func (z *SortedSet) Score(member string) (float64, bool) {
	if z.IsPacked() {
		return z.packed.score(member)
	}
	e, found := z.index.scores.Get(member)
	return e.Value, found
}

// Set gives a member a score, which must not be NaN. It reports whether the
// member is new, and whether it is new or had another score.
func (z *SortedSet) Set(member string, score float64) (added, changed bool) {
	if z.IsPacked() {
		old, found := z.packed.score(member)
		if found && old == score {
			return false, false
		}
		if packed, fits := z.packed.with(Scored{member, score}); fits {
			z.packed = packed
			z.MarkChanged()
			return !found, true
		}
		z.unpack()
	}
	if added, changed = z.index.set(member, score, z.journal); changed {
		z.MarkChanged()
	}
	return added, changed
}

// Delete removes a member, and reports whether it was there.
func (z *SortedSet) Delete(member string) (found bool) {
	if z.IsPacked() {
		z.packed.pairs, found = z.packed.pairs.without(member)
	} else {
		found = z.index.delete(member, z.journal)
	}
	if found {
		z.MarkChanged()
	}
	return found
}

// At returns the member that has a rank from 0 to Len()-1.
func (z *SortedSet) At(rank int) Scored {
	if z.IsPacked() {
		return unpackScored(z.packed.pairs.at(rank))
	}
	return z.index.order.At(rank)
}

// Search is Tree.Search.
func (z *SortedSet) Search(reached func(Scored) bool) (rank int) {
	if z.IsPacked() {
		rank, _ = z.packed.search(reached)
		return rank
	}
	return z.index.order.Search(reached)
}

// Rank returns the number of members that come before item.
func (z *SortedSet) Rank(item Scored) int {
	return z.Search(func(other Scored) bool { return other.Compare(item) >= 0 })
}

// All yields every member in order. The set must not change meanwhile.
func (z *SortedSet) All() iter.Seq[Scored] { return z.Range(0, z.Len(), false) }

// Range yields the members whose ranks are at least from and less than to, in
// order or in reverse. The set must not change meanwhile.
func (z *SortedSet) Range(from, to int, reverse bool) iter.Seq[Scored] {
	return func(yield func(Scored) bool) {
		if to-from < prefetchLeastLen {
			z.walk(from, to, reverse, yield)
			return
		}
		var ahead fetchAhead[Scored]
		z.walk(from, to, reverse, func(item Scored) bool { return ahead.add(item, item.Member, yield) })
		ahead.flush(yield)
	}
}

func (z *SortedSet) walk(from, to int, reverse bool, yield func(Scored) bool) {
	left := to - from
	counted := func(item Scored) bool {
		left--
		return yield(item) && left > 0
	}
	switch {
	case left <= 0:
	case z.IsPacked():
		z.packed.walk(from, to, reverse, yield)
	case reverse:
		z.index.order.Descend(to - 1)(counted)
	default:
		z.index.order.Ascend(from)(counted)
	}
}

// TextBytes returns the length of the members in a range of ranks together.
func (z *SortedSet) TextBytes(from, to int) (bytes int) {
	z.walk(from, to, false, func(item Scored) bool {
		bytes += len(item.Member)
		return true
	})
	return bytes
}

// Scan is Dict.Scan, but a small set is one page, in order, whatever the cursor.
func (z *SortedSet) Scan(cursor uint64, count int, visit func(Scored)) (next uint64) {
	if z.Len() > SmallLen {
		return z.index.scores.Scan(cursor, count, func(e Entry[float64]) { visit(scoredOf(e)) })
	}
	for item := range z.All() {
		visit(item)
	}
	return 0
}

// Encode writes the set.
func (z *SortedSet) Encode(e *wire.Encoder) {
	e.Bool(z.IsPacked())
	if z.IsPacked() {
		e.Text(string(z.packed.pairs))
		return
	}
	e.Count(z.Len())
	for item := range z.index.order.All() {
		e.Text(item.Member)
		e.Float(item.Score)
	}
}

// DecodeSortedSet reads what Encode wrote.
func DecodeSortedSet(d *wire.Decoder, seed Seed) *SortedSet {
	z := NewSortedSet(seed)
	if d.Bool() {
		z.packed.pairs = decodePackedPairs(d)
		return z
	}
	z.unpack()
	for range d.TransientItems() {
		if member, score := d.Text(), d.Float(); math.IsNaN(score) {
			d.Failf("a score is not a number")
		} else {
			z.index.set(member, score, nil)
		}
	}
	return z
}

func (z *SortedSet) unpack() {
	index := &scoreIndex{scores: NewDict[float64](z.seed), order: NewTree(Scored.Compare)}
	for item := range z.All() {
		index.set(item.Member, item.Score, nil)
	}
	z.packed, z.index = packedScores{}, index
}

func (x *scoreIndex) clone() *scoreIndex {
	return &scoreIndex{scores: x.scores.Clone(), order: x.order.Clone(), textBytes: x.textBytes}
}

func (x *scoreIndex) set(member string, score float64, j *Journal) (added, changed bool) {
	e, found := x.scores.Get(member)
	switch {
	case !found:
		e, _, _ = x.scores.Put(member, "", score)
		x.textBytes += int64(len(member))
	case e.Value == score:
		return false, false
	default:
		x.order.Delete(Scored{member, e.Value})
		x.scores.Update(e, score)
	}
	x.order.Put(Scored{e.Key(), score})
	switch stored := e.Key(); {
	case j == nil:
	case found:
		x.recordScore(j, Scored{stored, e.Value})
	default:
		j.Add(0, func() { x.delete(stored, nil) })
	}
	return !found, true
}

func (x *scoreIndex) delete(member string, j *Journal) bool {
	e, found := x.scores.Delete(member)
	if found {
		x.order.Delete(Scored{member, e.Value})
		x.textBytes -= int64(len(member))
		if j != nil {
			x.recordScore(j, Scored{e.Key(), e.Value})
		}
	}
	return found
}

func (x *scoreIndex) recordScore(j *Journal, old Scored) {
	j.Add(len(old.Member), func() { x.set(old.Member, old.Score, nil) })
}

// ScoreFiller fills a new sorted set with distinct members. A packed set stores the score
// -0 as 0, but a set that ends up large must keep the sign even for the members that were
// added while it was packed.
type ScoreFiller struct{ signed []Scored }

// Add adds a member to the set, and reports whether it is new.
func (f *ScoreFiller) Add(set *SortedSet, item Scored) (added bool) {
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
