package datastructs

// sweepShare is the share of a large SortedSet, as one in so many, from which it is
// faster to go through all the members than to look up each one that is to go.
const sweepShare = 16

// DeleteRanks removes the members whose ranks are at least from and less than
// to. If those are all there are, it takes constant time.
func (z *SortedSet) DeleteRanks(from, to int) {
	switch count := to - from; {
	case count <= 0:
		return
	case count == z.Len():
		if z.journal != nil {
			z.recordWhole(z.journal)
		}
		z.packed, z.index = packedScores{}, nil
	case z.IsPacked():
		z.packed.pairs = z.packed.pairs.withoutRanks(from, to)
	case count > z.Len()/sweepShare:
		if x := z.index; z.journal != nil {
			frozen := x.clone()
			z.journal.Add(int(z.Bytes()), func() { *x = *frozen })
		}
		z.index.sweepRanks(from, to)
	default:
		z.index.deleteRanks(from, to, z.journal)
	}
	z.MarkChanged()
}

// deleteRanks looks up each member of a range.
func (x *scoreIndex) deleteRanks(from, to int, j *Journal) {
	left := to - from
	for item := range x.order.Ascend(from) {
		x.scores.Delete(item.Member)
		x.textBytes -= int64(len(item.Member))
		if j != nil {
			x.recordScore(j, item)
		}
		left--
		if left == 0 {
			break
		}
	}
	x.order.DeleteRanks(from, to)
}

// sweepRanks knows the members of a range by their lying between its ends.
func (x *scoreIndex) sweepRanks(from, to int) {
	first, last := x.order.At(from), x.order.At(to-1)
	x.scores.deleteWhere(func(e Entry[float64]) bool {
		item := scoredOf(e)
		isWithin := item.Compare(last) <= 0 && item.Compare(first) >= 0
		if isWithin {
			x.textBytes -= int64(len(item.Member))
		}
		return isWithin
	})
	x.order.DeleteRanks(from, to)
}
