package command

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	const sortable = CategorySet | CategorySortedSet | CategoryList
	const syntax = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA]"
	register("generic", []Spec{
		{Name: "sort", Arity: -2, Flags: Write | Grows | Builds | Dangerous, Category: sortable, Access: CopyFromFirst, Run: sortElements,
			Keys:   KeySpec{First: 1, Last: 1, Step: 1, Find: findSortDestination},
			Syntax: syntax + " [STORE destination]", Summary: "Sorts the elements of a list, set or sorted set, by themselves or by other keys."},
		{Name: "sort_ro", Arity: -2, Flags: Dangerous, Keys: oneKey, Category: sortable, Run: sortElements,
			Syntax: syntax, Summary: "Is SORT as a read, without STORE."},
	})
}

// What a result, and looking up a key, count for against limits.WorkBytes, beyond their text.
const (
	sortResultBytes = 16
	sortLookupBytes = 128
)

// sortedBytes is the working memory for an element that is put in order.
const sortedBytes = 64

// sorter is one run of SORT.
type sorter struct {
	c                          *Call
	by                         *keyPattern
	gets                       []keyPattern
	offset, count              int64
	descending, alpha, asFound bool
	destination                *string

	work int64
}

func findSortDestination(args []string) (positions []int) {
	for i := 2; i < len(args)-1; i++ {
		switch keyword(args[i]) {
		case "STORE":
			i++
			positions = []int{i}
		case "BY", "GET":
			i++
		}
	}
	return positions
}

func parseSort(c *Call) *sorter {
	s := &sorter{c: c, count: -1}
	for opts := c.options(2); opts.more(); {
		switch option := opts.keyword(); {
		case option == "ASC" || option == "DESC":
			s.descending = option == "DESC"
		case option == "ALPHA":
			s.alpha = true
		case option == "LIMIT":
			offset, count := opts.next(), opts.next()
			s.offset, s.count = c.integer(offset), c.integer(count)
		case option == "BY":
			s.by = new(parseKeyPattern(opts.next()))
			if s.asFound = s.asFound || !s.by.hasStar; s.by.hasStar {
				c.needAnyKey("BY")
			}
		case option == "GET":
			s.gets = append(s.gets, parseKeyPattern(opts.next()))
			c.needAnyKey("GET")
		case option == "STORE" && c.Spec.Has(Write):
			s.destination = new(opts.next())
		default:
			c.Fail(ErrSyntax)
		}
	}
	if s.gets == nil {
		s.gets = []keyPattern{{isElement: true}}
	}
	return s
}

func sortElements(c *Call) {
	s := parseSort(c)
	elements := s.ordered(c.find(c.Args[1]))
	// A first pass measures the result, which can be far larger than the data.
	before, size := s.work, 0
	for text := range s.results(elements) {
		size += sortResultBytes + len(text)
	}
	s.work = before
	if s.destination != nil {
		c.checkStore(*s.destination, int64(size))
		list := keyspace.List.New(&c.Keys)
		for text := range s.results(elements) {
			list.Insert(list.Len(), text)
		}
		c.Keys.Put(*s.destination, keyspace.List.Value(list), "sortstore")
		c.Reply.Count(list.Len())
		return
	}
	if most := cmp.Or(c.State.Memory.Reply(), limits.ReplyBytes); int64(size) > most {
		c.exceed(ReplyTooLarge(most))
	}
	c.Reply.Array(len(elements) * len(s.gets))
	for text, found := range s.results(elements) {
		c.Reply.BulkOrNull(text, found)
	}
}

// ordered returns the elements that LIMIT selects, in their final order.
func (s *sorter) ordered(value keyspace.Value) []string {
	if value.Kind == keyspace.Set.Kind && s.asFound {
		// A set has no order to reverse, and gets one if the result is kept.
		if s.destination != nil || s.c.isInScript() {
			s.asFound, s.alpha, s.by = false, true, nil
		} else {
			s.descending = false
		}
	}
	var size int64
	if value.Object != nil {
		size = int64(value.Object.Len())
	}
	from, to := min(max(s.offset, 0), size), size
	if s.count >= 0 {
		to = from + min(s.count, size-from)
	}
	if s.asFound {
		return s.elements(int(from), int(to), s.descending)
	}
	s.c.checkElements(int(size), sortedBytes)
	elements := s.elements(0, int(size), false)
	s.sort(elements)
	return elements[from:to]
}

// elements returns some of the key's elements, counted from one end or the other.
func (s *sorter) elements(from, to int, backward bool) (elements []string) {
	c, key := s.c, s.c.Args[1]
	rank := func(size, i int) int {
		if backward {
			return size - 1 - i
		}
		return i
	}
	c.checkElements(to-from, listedBytes)
	switch c.Keys.Get(key).Kind {
	case keyspace.Set.Kind:
		for member := range read(c, keyspace.Set, key).All() {
			if len(elements) == to {
				break
			}
			elements = append(elements, member)
		}
		return elements[from:]
	case keyspace.SortedSet.Kind:
		for set, i := read(c, keyspace.SortedSet, key), from; i < to; i++ {
			elements = append(elements, set.At(rank(set.Len(), i)).Member)
		}
	default:
		for list, i := read(c, keyspace.List, key), from; i < to; i++ {
			elements = append(elements, list.At(rank(list.Len(), i)))
		}
	}
	return elements
}

// weighed is an element with what it is sorted by.
type weighed struct {
	element string
	text    string
	number  float64
}

func (s *sorter) sort(elements []string) {
	items := make([]weighed, len(elements))
	for i, element := range elements {
		items[i] = s.weigh(element)
	}
	slices.SortStableFunc(items, func(a, b weighed) int {
		if s.descending {
			a, b = b, a
		}
		if order := cmp.Compare(a.number, b.number); order != 0 {
			return order
		}
		return strings.Compare(a.text, b.text)
	})
	for i, item := range items {
		elements[i] = item.element
	}
}

func (s *sorter) weigh(element string) weighed {
	weight, found := element, true
	if s.by != nil {
		weight, found = s.follow(*s.by, element)
	}
	switch {
	case s.alpha && !found:
		return weighed{element: element, number: -1} // before any text, even an empty one
	case s.alpha:
		return weighed{element: element, text: weight}
	}
	// Numbers are read as C reads them: up to a zero byte, and after any space.
	if weight, _, _ = strings.Cut(weight, "\x00"); weight == "" {
		return weighed{element: element, text: element}
	}
	const smallestNormal = 0x1p-1022
	number, ok := parseFloat(strings.TrimLeft(weight, " \t\n\v\f\r"))
	if !ok || (number != 0 && math.Abs(number) < smallestNormal) {
		s.c.Fail("ERR One or more scores can't be converted into double")
	}
	return weighed{element: element, text: element, number: number}
}

// results yields what each GET finds for each element.
func (s *sorter) results(elements []string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for _, element := range elements {
			for _, pattern := range s.gets {
				if !yield(s.follow(pattern, element)) {
					return
				}
			}
		}
	}
}

// follow looks an element up through a pattern, and counts the work.
func (s *sorter) follow(pattern keyPattern, element string) (text string, found bool) {
	text, found = pattern.lookup(&s.c.Keys, element)
	s.work += int64(sortResultBytes + len(text))
	if pattern.hasStar {
		s.work += int64(sortLookupBytes + len(pattern.prefix) + len(element) + len(pattern.suffix) + len(pattern.field))
	}
	s.c.checkWork(s.work)
	s.c.spend(2*visitSteps + (len(pattern.prefix)+len(pattern.suffix)+len(text))/bytesAStep)
	return text, found
}

func (c *Call) isInScript() bool { return c.parent != nil && c.parent.Spec.Group == "scripting" }
