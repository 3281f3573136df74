package datastructs

import "iter"

const logPageLen = 256

// Log is a list that only grows, until it is cleared. It grows by pages, since one array
// of millions would be copied over and over, and Go cannot interrupt a copy. It has no
// Clone. The zero Log is empty.
type Log[T any] struct {
	full [][]T
	last []T
}

// Len returns the number of items.
func (l *Log[T]) Len() int { return len(l.full)*logPageLen + len(l.last) }

// Add appends a zero item, for the caller to fill in before the next Add.
func (l *Log[T]) Add() *T {
	n := len(l.last)
	if n == cap(l.last) {
		l.grow()
		n = len(l.last)
	}
	l.last = l.last[:n+1]
	return &l.last[n]
}

// grow adds a page, or enlarges the first, which starts small.
func (l *Log[T]) grow() {
	if len(l.last) < logPageLen {
		l.last = append(make([]T, 0, max(4*len(l.last), 4)), l.last...)
	} else {
		l.full, l.last = append(l.full, l.last), make([]T, 0, logPageLen)
	}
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
		for i := len(l.last) - 1; i >= 0; i-- { // for an item or two, this is faster than clear
			l.last[i] = *new(T)
		}
		l.full, l.last = nil, l.last[:0]
	}
}
