package datastructs

import "github.com/latchkey-kv/latchkey/internal/radix"

// SortedSetBuilder fills an empty SortedSet in bulk. The result is what a ScoreFiller
// would make of the same members.
type SortedSetBuilder struct {
	set     *SortedSet
	members gathered[float64]
	// scoreBytes is what the scores would take in the packed form, while they fit it.
	scoreBytes int64
}

// Builder returns a SortedSetBuilder for a set that is new. The set stays empty until Finish.
func (z *SortedSet) Builder() *SortedSetBuilder {
	return &SortedSetBuilder{set: z, members: gathered[float64]{dict: NewDict[float64](z.seed)}}
}

// Add adds a member if it is new, and reports whether it is.
func (b *SortedSetBuilder) Add(item Scored) (added bool) {
	added = b.members.add(item.Member, "", item.Score)
	if added && b.members.fitsPacked() {
		b.scoreBytes += int64(len(packScore(item.Score)))
	}
	return added
}

// Bytes returns what SortedSet.Bytes would, if the set were finished now.
func (b *SortedSetBuilder) Bytes() int64 {
	count := b.members.entries.Len()
	if b.members.fitsPacked() {
		return packedBytes(count, b.members.textBytes+b.scoreBytes)
	}
	return b.members.textBytes + int64(count)*indexEntryBytes
}

// Finish returns the set. It ends the builder's use.
func (b *SortedSetBuilder) Finish() *SortedSet {
	z, entries := b.set, &b.members.entries
	sorted := radix.Order{
		Number: func(i int) uint64 { return radix.Float(entries.At(i).Value) },
		Text:   func(i int) string { return entries.At(i).Key() },
	}.Sort(entries.Len())
	at := func(rank int) Scored { return scoredOf(*entries.At(sorted[rank].Index)) }
	if b.members.fitsPacked() {
		z.packed.pairs = packPairs(entries.Len(), b.Bytes(), func(rank int) (member, score string) {
			item := at(rank)
			return item.Member, packScore(item.Score)
		})
	} else {
		z.index = &scoreIndex{scores: b.members.build(), order: treeOf(Scored.Compare, entries.Len(), at), textBytes: b.members.textBytes}
	}
	z.changed = entries.Len() > 0
	return z
}
