package keys

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/radix"
	"github.com/latchkey-kv/latchkey/resp"
)

// What a result, and looking up a key, count for against limits.WorkBytes, beyond their text.
const (
	sortResultBytes = 16
	sortLookupBytes = 128
)

// sorter is one run of SORT.
type sorter struct {
	c                          *command.Call
	by                         *keyPattern
	gets                       []keyPattern
	offset, count              int64
	descending, alpha, asFound bool
	destination                *string

	work int64
}

func findSortDestination(args []string) (positions []int) {
	for i := 2; i < len(args)-1; i++ {
		switch resp.Keyword(args[i]) {
		case "STORE":
			i++
			positions = []int{i}
		case "BY", "GET":
			i++
		}
	}
	return positions
}

func sortPrefixes(args []string) (prefixes []string) {
	for i := 2; i < len(args)-1; i++ {
		switch resp.Keyword(args[i]) {
		case "STORE":
			i++
		case "BY", "GET":
			i++
			if pattern := parseKeyPattern(args[i]); pattern.hasStar {
				prefixes = append(prefixes, pattern.prefix)
			}
		}
	}
	return prefixes
}

func parseSort(c *command.Call) *sorter {
	s := &sorter{c: c, count: -1}
	for opts := c.Options(2); opts.More(); {
		switch option := opts.Keyword(); {
		case option == "ASC" || option == "DESC":
			s.descending = option == "DESC"
		case option == "ALPHA":
			s.alpha = true
		case option == "LIMIT":
			offset, count := opts.Next(), opts.Next()
			s.offset, s.count = c.Integer(offset), c.Integer(count)
		case option == "BY":
			s.by = new(parseKeyPattern(opts.Next()))
			s.asFound = s.asFound || !s.by.hasStar
			if s.by.hasStar {
				needAnyKey(c, "BY")
			}
		case option == "GET":
			s.gets = append(s.gets, parseKeyPattern(opts.Next()))
			needAnyKey(c, "GET")
		case option == "STORE" && c.Spec.Has(command.Write):
			s.destination = new(opts.Next())
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	if s.gets == nil {
		s.gets = []keyPattern{{isElement: true}}
	}
	return s
}

func sortElements(c *command.Call) {
	s := parseSort(c)
	elements := s.ordered(c.Find(c.Args[1]))
	// A first pass measures the result, which can be far larger than the data.
	before, size := s.work, 0
	for text := range s.results(elements) {
		size += sortResultBytes + len(text)
	}
	s.work = before
	if s.destination != nil {
		c.CheckStore(*s.destination, int64(size))
		builder := keyspace.List.New(&c.Keys).Builder()
		for text := range s.results(elements) {
			builder.Add(text)
		}
		list := builder.Finish()
		c.Keys.Put(*s.destination, keyspace.List.Value(list), "sortstore")
		c.Reply.Count(list.Len())
		return
	}
	if most := cmp.Or(c.State.Memory.Reply(), limits.ReplyBytes); int64(size) > most {
		c.Exceed(command.ReplyTooLarge(most))
	}
	count := len(elements) * len(s.gets)
	c.Reply.Array(count)
	c.Reply.Reserve(count, func() int { return size - count*sortResultBytes })
	for text, found := range s.results(elements) {
		c.Reply.BulkOrNull(text, found)
	}
}

// ordered returns the elements that LIMIT selects, in their final order.
func (s *sorter) ordered(value keyspace.Value) []string {
	if value.Kind == keyspace.Set.Kind && s.asFound {
		// A set has no order to reverse. As in Redis, it is sorted if the result is stored or goes to a script.
		if s.destination != nil || s.c.IsInScript() {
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
	s.c.CheckElements(int(size), command.SortedBytes)
	elements := s.elements(0, int(size), false)
	return radix.Pick(elements, s.orderOf(elements).First(int(to), len(elements))[from:])
}

// elements returns some of the key's elements, counted from one end or the other.
func (s *sorter) elements(from, to int, backward bool) []string {
	s.c.CheckElements(to-from, command.ListedBytes)
	walk := s.walk(from, backward)
	elements := make([]string, 0, to-from)
	for element := range walk {
		if len(elements) == to-from {
			break
		}
		elements = append(elements, element)
	}
	return elements
}

// walk yields the key's elements from one end, less the first few.
func (s *sorter) walk(skipped int, backward bool) iter.Seq[string] {
	c, key := s.c, s.c.Args[1]
	switch c.Keys.Get(key).Kind {
	case keyspace.Set.Kind:
		members := command.Read(c, keyspace.Set, key).All()
		return func(yield func(string) bool) {
			members(func(member string) bool {
				skipped--
				return skipped >= 0 || yield(member)
			})
		}
	case keyspace.SortedSet.Kind:
		set := command.Read(c, keyspace.SortedSet, key)
		items := set.Range(skipped, set.Len(), false)
		if backward {
			items = set.Range(0, set.Len()-skipped, true)
		}
		return func(yield func(string) bool) {
			items(func(item datastructs.Scored) bool { return yield(item.Member) })
		}
	}
	list := command.Read(c, keyspace.List, key)
	elements := list.Forward(skipped)
	if backward {
		elements = list.Backward(list.Len() - 1 - skipped)
	}
	return func(yield func(string) bool) {
		elements(func(_ int, element string) bool { return yield(element) })
	}
}

// orderOf weighs the elements. Those with equal numbers go by their own texts.
func (s *sorter) orderOf(elements []string) radix.Order {
	numbers, texts := make([]float64, len(elements)), elements
	if s.alpha && s.by != nil {
		texts = make([]string, len(elements))
	}
	for i, element := range elements {
		weight, found := element, true
		if s.by != nil {
			weight, found = s.follow(*s.by, element)
		}
		switch {
		case found && s.alpha:
			texts[i] = weight
		case found:
			numbers[i] = s.number(weight)
		case s.alpha:
			numbers[i] = -1 // before any text, even an empty one
		}
	}
	return radix.Order{
		Number:     func(i int) uint64 { return radix.Float(numbers[i]) },
		Text:       func(i int) string { return texts[i] },
		Descending: s.descending,
	}
}

// number reads a weight.
func (s *sorter) number(weight string) float64 {
	if n, isInteger := resp.ParseInt(weight); isInteger { // this takes two thirds off sorting integers
		return float64(n)
	}
	parse := parseWeightAtLevel1
	if s.c.Has(level.Redis8) {
		parse = command.ParseFloat
	}
	number, ok := parse(weight)
	if !ok {
		s.c.Fail("ERR One or more scores can't be converted into double")
	}
	return number
}

// parseWeightAtLevel1 reads a number as C does: up to a zero byte, and after any space.
func parseWeightAtLevel1(weight string) (float64, bool) {
	if weight, _, _ = strings.Cut(weight, "\x00"); weight == "" {
		return 0, true
	}
	const smallestNormal = 0x1p-1022
	number, ok := command.ParseFloat(strings.TrimLeft(weight, command.CSpaces))
	return number, ok && (number == 0 || math.Abs(number) >= smallestNormal)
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
	s.c.CheckWork(s.work)
	s.c.Spend(2*command.VisitSteps + (len(pattern.prefix)+len(pattern.suffix)+len(text))/command.BytesAStep)
	return text, found
}

// needAnyKey fails unless the caller may read every key, for an option of SORT
// that makes up the names of keys from the data.
func needAnyKey(c *command.Call, option string) {
	if user := c.Caller(); !user.IsUnrestricted() {
		request := c.Spec.Request(c.Args)
		request.ReadsAnyKey = true
		if user.Judge(&request) != nil {
			c.Failf("ERR %s option of SORT denied due to insufficient ACL permissions.", option)
		}
	}
}

// keyPattern is a BY or GET of SORT. The element replaces its first star, to name
// a string or, with "->field" at the end, a field of a hash. "#" is the element.
type keyPattern struct {
	prefix, suffix, field string
	hasStar, isElement    bool
}

func parseKeyPattern(text string) keyPattern {
	p := keyPattern{isElement: text == "#"}
	p.prefix, p.suffix, p.hasStar = strings.Cut(text, "*")
	if suffix, field, _ := strings.Cut(p.suffix, "->"); field != "" {
		p.suffix, p.field = suffix, field
	}
	return p
}

// lookup finds nothing in a key of another type.
func (p keyPattern) lookup(keys *keyspace.View, element string) (text string, found bool) {
	if p.isElement {
		return element, true
	}
	if !p.hasStar {
		return "", false
	}
	value := keys.Get(p.prefix + element + p.suffix)
	if p.field == "" {
		return value.Text(), value.Kind == keyspace.String.Kind
	}
	if hash, ok := value.Object.(*datastructs.Hash); ok {
		return keys.Live(hash).Get(p.field)
	}
	return "", false
}
