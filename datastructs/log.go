package datastructs

import "iter"

const logPageLen = 512

// Log is a list that only grows, until it is cleared. It grows by pages, since one array
// of millions would be copied over and over, and Go cannot interrupt a copy. It has no
// Clone. The zero Log is empty.
type Log[T any] struct {
	full [][]T
	last []T
}

// Len returns the number of items.
func (l *Log[T]) Len() int { return len(l.full)*logPageLen + len(l.last) }

// Append adds an item.
func (l *Log[T]) Append(item T) {
	if len(l.last) == logPageLen {
		l.full, l.last = append(l.full, l.last), make([]T, 0, logPageLen)
	}
	l.last = append(l.last, item)
}

// At returns the item at an index from 0 to Len()-1.
func (l *Log[T]) At(index int) *T {
	if page := index / logPageLen; page < len(l.full) {
		return &l.full[page][index%logPageLen]
	}
	return &l.last[index%logPageLen]
}

// Backward yields the items, newest first.
func (l *Log[T]) Backward() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := l.Len() - 1; i >= 0 && yield(l.At(i)); i-- {
		}
	}
}

// Clear empties the log, and keeps a page for its next use.
func (l *Log[T]) Clear() {
	if len(l.last) > 0 {
		clear(l.last)
		l.full, l.last = nil, l.last[:0]
	}
}
