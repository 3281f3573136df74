package datastructs

import (
	"container/heap"
	"iter"
	"math/bits"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	// heapPageLen is the unit in which a TTLHeap grows and shrinks. One array would
	// have to be copied whole, which at ten million keys is a visible pause.
	heapPageLen = 1024
	// heapFanout halves the levels of a binary heap, each of which costs cache misses.
	heapFanout = 4
)

// Timer is a key's deadline, and its handle on its place in a TTLHeap.
type Timer struct {
	key      string
	deadline logical.Time
	index    int
}

// Deadline returns the timer's deadline, or Never for a nil Timer. It never changes, so it may be read
// while the heap is being changed.
func (t *Timer) Deadline() logical.Time {
	if t == nil {
		return logical.Never
	}
	return t.deadline
}

type heapSlot struct {
	deadline logical.Time // a copy of the timer's, which saves a cache miss
	hash     uint32
	timer    *Timer
}

func (a heapSlot) before(b heapSlot) bool {
	if a.deadline != b.deadline {
		return a.deadline < b.deadline
	}
	if a.hash != b.hash {
		return a.hash < b.hash
	}
	return a.timer.key < b.timer.key
}

// TTLHeap is an indexed min-heap of keys, ordered by (deadline, hash, key). The hashes are those of
// the keys' Dict, so keys that expire together are removed from that Dict one leaf after another. That
// order is total, so a heap rebuilt from the keys' deadlines gives them up in the same sequence, and
// snapshots leave it out: it needs no Clone. It keeps the strings that it is given. The zero TTLHeap
// is empty.
type TTLHeap struct {
	pages []*[heapPageLen]heapSlot
	size  int
	// sumHigh and sumLow are the halves of the sum of the deadlines.
	sumHigh, sumLow uint64
}

// Len returns the number of keys.
func (h *TTLHeap) Len() int { return h.size }

// MeanDeadline returns the average of the deadlines, or Never if there are none.
func (h *TTLHeap) MeanDeadline() logical.Time {
	if h.sumHigh >= uint64(h.size) { // it is empty, unless a deadline is negative
		return logical.Never
	}
	mean, _ := bits.Div64(h.sumHigh, h.sumLow, uint64(h.size))
	return logical.Time(mean)
}

func (h *TTLHeap) addToSum(change logical.Time) {
	var carry uint64
	h.sumLow, carry = bits.Add64(h.sumLow, uint64(change), 0)
	h.sumHigh += uint64(change>>63) + carry // the shift extends the sign
}

// Set gives a key a deadline, or with Never takes it out. It takes the key's
// Timer and returns its new one: either is nil for no deadline.
func (h *TTLHeap) Set(old *Timer, key string, hash uint32, deadline logical.Time) *Timer {
	if deadline == logical.Never {
		h.Remove(old)
		return nil
	}
	h.addToSum(deadline - old.Deadline())
	timer := &Timer{key: key, deadline: deadline, index: h.size}
	if old != nil {
		timer.index = old.index
	} else {
		h.size++
	}
	if h.size > len(h.pages)*heapPageLen {
		h.pages = append(h.pages, new([heapPageLen]heapSlot))
	}
	h.settle(timer.index, heapSlot{deadline, hash, timer})
	return timer
}

// Remove takes a key out, if it has a Timer.
func (h *TTLHeap) Remove(timer *Timer) {
	if timer == nil {
		return
	}
	h.addToSum(-timer.deadline)
	h.size--
	last := *h.slot(h.size)
	*h.slot(h.size) = heapSlot{}
	if last.timer != timer {
		h.settle(timer.index, last)
	}
	if lastPage := len(h.pages) - 1; lastPage > 0 && h.size <= lastPage*heapPageLen-heapPageLen/2 {
		h.pages[lastPage] = nil
		h.pages = h.pages[:lastPage]
	}
}

// Rehash follows a change of all the keys' hashes.
func (h *TTLHeap) Rehash(hashOf func(key string) uint32) {
	for i := range h.size {
		s := *h.slot(i)
		s.hash, h.size = hashOf(s.timer.key), i+1
		h.settle(i, s)
	}
}

// First returns the key that is due first. The deadline is Never if there is none.
func (h *TTLHeap) First() (key string, deadline logical.Time) {
	if h.size == 0 {
		return "", logical.Never
	}
	return h.slot(0).timer.key, h.slot(0).deadline
}

// Ascend yields the keys and their deadlines in order, each in logarithmic time. The heap must not change meanwhile.
func (h *TTLHeap) Ascend() iter.Seq2[string, logical.Time] {
	return func(yield func(string, logical.Time) bool) {
		var next frontier
		for from, to := 0, 1; ; {
			for i := from; i < min(to, h.size); i++ {
				heap.Push(&next, h.slot(i))
			}
			if len(next) == 0 {
				return
			}
			first := heap.Pop(&next).(*heapSlot)
			if !yield(first.timer.key, first.deadline) {
				return
			}
			from = heapFanout*first.timer.index + 1
			to = from + heapFanout
		}
	}
}

// frontier is a heap.Interface of the slots whose parents Ascend has yielded.
type frontier []*heapSlot

func (f *frontier) Len() int           { return len(*f) }
func (f *frontier) Less(i, j int) bool { return (*f)[i].before(*(*f)[j]) }
func (f *frontier) Swap(i, j int)      { (*f)[i], (*f)[j] = (*f)[j], (*f)[i] }
func (f *frontier) Push(slot any)      { *f = append(*f, slot.(*heapSlot)) }

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// At returns the key at a place from 0 to Len()-1. The places depend on how the heap came to be, so replicas differ in them.
func (h *TTLHeap) At(place int) (key string, deadline logical.Time) {
	return h.slot(place).timer.key, h.slot(place).deadline
}

// CountDue counts the deadlines that are over, in time proportional to the
// result. If passed is true of a deadline it must be true of all earlier ones.
func (h *TTLHeap) CountDue(passed func(logical.Time) bool) int {
	return h.countDueBelow(0, passed)
}

func (h *TTLHeap) countDueBelow(i int, passed func(logical.Time) bool) int {
	if i >= h.size || !passed(h.slot(i).deadline) {
		return 0
	}
	count := 1
	for child := range heapFanout {
		count += h.countDueBelow(heapFanout*i+1+child, passed)
	}
	return count
}

func (h *TTLHeap) slot(i int) *heapSlot { return &h.pages[i/heapPageLen][i%heapPageLen] }

// settle treats position i as a hole, and moves it to where s belongs.
func (h *TTLHeap) settle(i int, s heapSlot) {
	for parent := (i - 1) / heapFanout; i > 0 && s.before(*h.slot(parent)); parent = (i - 1) / heapFanout {
		h.place(i, *h.slot(parent))
		i = parent
	}
	for first := heapFanout*i + 1; first < h.size; first = heapFanout*i + 1 {
		child := first
		for other := first + 1; other < min(first+heapFanout, h.size); other++ {
			if h.slot(other).before(*h.slot(child)) {
				child = other
			}
		}
		if !h.slot(child).before(s) {
			break
		}
		h.place(i, *h.slot(child))
		i = child
	}
	h.place(i, s)
}

func (h *TTLHeap) place(i int, s heapSlot) {
	*h.slot(i) = s
	s.timer.index = i
}
