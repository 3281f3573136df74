package datastructs

import "runtime"

// fetchAhead passes items on in batches, and first reads a byte of each one's text. The
// texts of a large container lie all over memory, and this way the waits for them overlap.
// With 200,000 elements that takes half off HGETALL, and a third off ZRANGE.
type fetchAhead[T any] struct {
	items [PrefetchLen]T
	texts [PrefetchLen]string
	count int
}

// add reports whether yield wants more.
func (f *fetchAhead[T]) add(item T, text string, yield func(T) bool) bool {
	f.items[f.count], f.texts[f.count] = item, text
	f.count++
	return f.count < PrefetchLen || f.flush(yield)
}

// flush must follow the last add.
func (f *fetchAhead[T]) flush(yield func(T) bool) bool {
	count := f.count
	f.count = 0
	var sum byte
	for _, text := range f.texts[:count] {
		if text != "" {
			sum += text[0]
		}
	}
	runtime.KeepAlive(sum) // or the compiler would drop the reads
	for _, item := range f.items[:count] {
		if !yield(item) {
			return false
		}
	}
	return true
}
