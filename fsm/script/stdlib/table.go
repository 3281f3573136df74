package stdlib

import "github.com/latchkey-kv/latchkey/fsm/script/lua"

const (
	moveSteps    = 4
	compareSteps = 5
)

// Table returns the table library.
func Table() []lua.Entry {
	return []lua.Entry{
		{Name: "concat", Run: concat},
		{Name: "foreach", Run: forEach},
		{Name: "foreachi", Run: forEachItem},
		{Name: "getn", Run: func(s *lua.State) { s.Push(lua.Int(s.Length(s.TableArg(1)))) }},
		{Name: "maxn", Run: maxIndex},
		{Name: "insert", Run: insert},
		{Name: "remove", Run: remove},
		{Name: "setn", Run: func(s *lua.State) { s.Errorf("'setn' is obsolete") }},
		{Name: "sort", Run: sortList},
	}
}

func concat(s *lua.State) {
	separator, t, joined := s.TextArgOr(2, ""), s.TableArg(1), s.Buffer()
	for i, last := s.IntArgOr(3, 1), s.IntArgOr(4, s.Length(t)); i <= last; i++ {
		s.Step(moveSteps)
		text, ok := s.ToText(s.Item(t, i))
		if !ok {
			s.Errorf("invalid value (%s) at index %d in table for 'concat'", s.Item(t, i).Kind(), i)
		}
		joined.Add(text)
		if i < last {
			joined.Add(separator)
		}
	}
	s.Push(joined.Value())
}

func forEach(s *lua.State) {
	t, visit := s.TableArg(1), s.KindArg(2, lua.KindFunction)
	for key, value := range s.Pairs(t) {
		if result := s.Call(visit, key, value); !result.IsNil() {
			s.Push(result)
			return
		}
	}
}

func forEachItem(s *lua.State) {
	t, visit := s.TableArg(1), s.KindArg(2, lua.KindFunction)
	for i := range s.Length(t) {
		if result := s.Call(visit, lua.Int(i+1), s.Item(t, i+1)); !result.IsNil() {
			s.Push(result)
			return
		}
	}
}

func maxIndex(s *lua.State) {
	highest := 0.0
	for key := range s.Pairs(s.TableArg(1)) {
		if key.Kind() == lua.KindNumber {
			highest = max(highest, key.Float())
		}
	}
	s.Push(lua.Number(highest))
}

func insert(s *lua.State) {
	t, count := s.TableArg(1), len(s.Args())
	at := s.Length(t) + 1
	if count == 3 {
		end := at
		for at = s.IntArg(2); end > at; end-- {
			s.Step(moveSteps)
			s.SetItem(t, end, s.Item(t, end-1))
		}
	} else if count != 2 {
		s.Errorf("wrong number of arguments to 'insert'")
	}
	s.SetItem(t, at, s.Arg(count))
}

func remove(s *lua.State) {
	t := s.TableArg(1)
	last := s.Length(t)
	at := s.IntArgOr(2, last)
	if at < 1 || at > last {
		return
	}
	s.Push(s.Item(t, at))
	for ; at < last; at++ {
		s.Step(moveSteps)
		s.SetItem(t, at, s.Item(t, at+1))
	}
	s.SetItem(t, last, lua.Nil)
}

func sortList(s *lua.State) {
	list := sorter{s: s, t: s.TableArg(1)}
	if !s.Arg(2).IsNil() {
		list.before = s.KindArg(2, lua.KindFunction)
	}
	list.sort(1, s.Length(list.t))
}

// sorter is a quicksort on the median of three. It is not stable, and it makes
// the same exchanges as Lua's, so that items which tie end up as they do in Redis.
type sorter struct {
	s      *lua.State
	t      *lua.Table
	before lua.Value
}

func (l *sorter) at(i int) lua.Value { return l.s.Item(l.t, i) }

func (l *sorter) less(a, b lua.Value) bool {
	l.s.Step(compareSteps)
	if l.before.IsNil() {
		return l.s.Less(a, b)
	}
	return l.s.Call(l.before, a, b).IsTrue()
}

func (l *sorter) swap(i, j int) {
	a, b := l.at(i), l.at(j)
	l.s.SetItem(l.t, i, b)
	l.s.SetItem(l.t, j, a)
}

// order exchanges two items if the second should come first, and reports whether it did.
func (l *sorter) order(i, j int) bool {
	reversed := l.less(l.at(j), l.at(i))
	if reversed {
		l.swap(i, j)
	}
	return reversed
}

func (l *sorter) sort(low, high int) {
	for low < high {
		middle := (low + high) / 2
		l.order(low, high)
		if middle > low && !l.order(low, middle) {
			l.order(middle, high)
		}
		if high-low <= 2 {
			return
		}
		// Recursing into the smaller side bounds the depth.
		if pivot := l.partition(low, middle, high); pivot-low < high-pivot {
			l.sort(low, pivot-1)
			low = pivot + 1
		} else {
			l.sort(pivot+1, high)
			high = pivot - 1
		}
	}
}

// partition splits a range about its middle item, and returns where that ends up.
func (l *sorter) partition(low, middle, high int) int {
	pivot := l.at(middle)
	l.swap(middle, high-1)
	for i, j := low, high-1; ; l.swap(i, j) {
		for i++; l.less(l.at(i), pivot); i++ {
			l.checkWithin(i <= high)
		}
		for j--; l.less(pivot, l.at(j)); j-- {
			l.checkWithin(j >= low)
		}
		if j < i {
			l.swap(high-1, i)
			return i
		}
	}
}

func (l *sorter) checkWithin(ok bool) {
	if !ok {
		l.s.Errorf("invalid order function for sorting")
	}
}
