// Package radix puts many items in order by the bits of their keys. For 200,000 numbers
// or short texts, that is several times as fast as comparing them.
package radix

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"
)

const (
	// digitBits is how many bits of the keys one pass looks at, at most.
	digitBits = 8
	// fewItems are put in order by insertion.
	fewItems = 24
	// pieceBytes is how much of a text fits a key, beside a byte for its length.
	pieceBytes = 7
	// longPrefix is how much texts may have in common before they are compared instead.
	longPrefix = 10 * pieceBytes
)

// Order says how items compare: by their numbers, and then by their texts. Either may be
// nil. Items that tie keep the order of their indexes, whether or not it is Descending.
type Order struct {
	Number     func(index int) uint64
	Text       func(index int) string
	Descending bool
}

// Item stands for one of the items that were sorted.
type Item struct {
	key   uint64
	Index int
}

// Float returns a number that is in the same order as f, which must not be NaN. 0 and -0 tie.
func Float(f float64) uint64 {
	const sign = 1 << 63
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | sign
}

// Sort returns the items with indexes from 0 to count-1, in order.
func (o Order) Sort(count int) []Item { return o.First(count, count) }

// First is Sort for only the first few items. It spends little on the others.
func (o Order) First(wanted, count int) []Item {
	s := sorter{Order: o}
	items := make([]Item, count)
	for i := range items {
		items[i].Index = i
		if o.Number != nil {
			items[i].key = s.directed(o.Number(i))
		}
	}
	s.sort(items, wanted, 0)
	return items[:wanted]
}

// Pick returns the values that some items stand for.
func Pick[T any](values []T, items []Item) []T {
	picked := make([]T, len(items))
	for i, item := range items {
		picked[i] = values[item.Index]
	}
	return picked
}

type sorter struct {
	Order
	spare []Item
}

func (s *sorter) directed(key uint64) uint64 {
	if s.Descending {
		return ^key
	}
	return key
}

// sort orders items whose keys stand for all that comes before an offset in their texts.
func (s *sorter) sort(items []Item, wanted, offset int) {
	s.sortByKey(items, wanted)
	if s.Text == nil {
		return
	}
	for from, to := 0, 0; from < min(wanted, len(items)); from = to {
		for to < len(items) && items[to].key == items[from].key {
			to++
		}
		textsGoOn := offset == 0 || byte(s.directed(items[from].key)) > pieceBytes
		if to-from > 1 && textsGoOn {
			s.sortByText(items[from:to], wanted-from, offset)
		}
	}
}

// sortByText orders items that tie up to an offset in their texts.
func (s *sorter) sortByText(items []Item, wanted, offset int) {
	if offset >= longPrefix {
		slices.SortFunc(items, func(a, b Item) int {
			order := strings.Compare(s.Text(a.Index), s.Text(b.Index))
			if s.Descending {
				order = -order
			}
			return cmp.Or(order, a.Index-b.Index)
		})
		return
	}
	for i := range items {
		items[i].key = s.directed(firstPiece(s.Text(items[i].Index)[offset:]))
	}
	s.sort(items, wanted, offset+pieceBytes)
}

// firstPiece returns the start of a text, padded with zeros, and then its length up to one past a piece.
func firstPiece(text string) uint64 {
	key := uint64(min(len(text), pieceBytes+1))
	for i := range min(len(text), pieceBytes) {
		key |= uint64(text[i]) << (56 - 8*i)
	}
	return key
}

// sortByKey deals the items into piles that divide the range of their keys, and sorts
// those piles that have wanted items. It is stable.
func (s *sorter) sortByKey(items []Item, wanted int) {
	if len(items) <= fewItems {
		insertionSort(items)
		return
	}
	least, most, isSorted := survey(items)
	if isSorted {
		return
	}
	shift := max(bits.Len64(most-least)-min(digitBits, bits.Len(uint(len(items)))), 0)
	var places [1 << digitBits]int
	for _, item := range items {
		places[uint8((item.key-least)>>shift)]++
	}
	piles, start := places[:(most-least)>>shift+1], 0
	for pile, size := range piles {
		piles[pile] = start
		start += size
	}
	s.spare = append(s.spare[:0], items...)
	for _, item := range s.spare {
		place := &places[uint8((item.key-least)>>shift)]
		items[*place] = item
		*place++
	}
	from := 0
	for _, to := range piles {
		if from < wanted && to-from > 1 {
			s.sortByKey(items[from:to], wanted-from)
		}
		from = to
	}
}

func survey(items []Item) (least, most uint64, isSorted bool) {
	least, isSorted = math.MaxUint64, true
	for _, item := range items {
		if item.key < most {
			isSorted = false
		}
		least, most = min(least, item.key), max(most, item.key)
	}
	return least, most, isSorted
}

func insertionSort(items []Item) {
	for i, item := range items {
		for ; i > 0 && items[i-1].key > item.key; i-- {
			items[i] = items[i-1]
		}
		items[i] = item
	}
}
