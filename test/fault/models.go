package fault

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
)

// number reads an integer. Nothing, or nil, is 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func oneIf(condition bool) string {
	if condition {
		return "1"
	}
	return "0"
}

// slot is a value, or "" for none.
type slot string

func (s slot) String() string { return cmp.Or(string(s), "nil") }

func (s *slot) add(amount string) string {
	*s = slot(strconv.Itoa(number(string(*s)) + number(amount)))
	return s.String()
}

// put stores a value, or with "" removes it, and reports whether there was one.
func (s *slot) put(value string) (existed bool) {
	existed, *s = *s != "", slot(value)
	return existed
}

var registers = model[slot]{
	name: "registers",
	read: func(key string) []string { return []string{"GET", key} },
	write: func(key string, random *rand.Rand, unique int) []string {
		value := strconv.Itoa(unique)
		return oneOf(random, []string{"SET", key, value}, []string{"GETSET", key, value}, []string{"SETNX", key, value}, []string{"GETDEL", key})
	},
	step: exactly(func(s *slot, args []string) string {
		old := *s
		switch args[0] {
		case "SET":
			s.put(args[2])
			return "OK"
		case "SETNX":
			s.put(cmp.Or(string(old), args[2]))
			return oneIf(old == "")
		case "GETSET":
			s.put(args[2])
		case "GETDEL":
			s.put("")
		}
		return old.String()
	}),
}

var counters = model[slot]{
	name: "counters",
	read: func(key string) []string { return []string{"GET", key} },
	write: func(key string, _ *rand.Rand, unique int) []string {
		return []string{"INCRBY", key, strconv.Itoa(unique)}
	},
	step: exactly(func(s *slot, args []string) string {
		if args[0] == "INCRBY" {
			return s.add(args[2])
		}
		return s.String()
	}),
}

// members is a hash's values or a sorted set's scores, for the names "0" to "2".
type members [3]slot

func anyMember(random *rand.Rand) string { return strconv.Itoa(random.IntN(len(members{}))) }

var hashes = model[members]{
	name: "hashes",
	read: func(key string) []string { return []string{"HMGET", key, "0", "1", "2"} },
	write: func(key string, random *rand.Rand, unique int) []string {
		field, value := anyMember(random), strconv.Itoa(unique)
		return oneOf(random, []string{"HSET", key, field, value}, []string{"HINCRBY", key, field, value}, []string{"HDEL", key, field})
	},
	step: exactly(func(m *members, args []string) string {
		switch field := &m[number(args[2])]; args[0] {
		case "HSET":
			return oneIf(!field.put(args[3]))
		case "HINCRBY":
			return field.add(args[3])
		case "HDEL":
			return oneIf(field.put(""))
		}
		return bracket(m[0].String(), m[1].String(), m[2].String())
	}),
}

var sortedSets = model[members]{
	name: "sorted-sets",
	read: func(key string) []string { return []string{"ZRANGE", key, "0", "-1", "WITHSCORES"} },
	write: func(key string, random *rand.Rand, unique int) []string {
		member, score := anyMember(random), strconv.Itoa(unique)
		return oneOf(random, []string{"ZADD", key, score, member}, []string{"ZINCRBY", key, score, member},
			[]string{"ZREM", key, member}, []string{"ZPOPMIN", key})
	},
	step: exactly(func(m *members, args []string) string {
		switch args[0] {
		case "ZADD":
			return oneIf(!m[number(args[3])].put(args[2]))
		case "ZINCRBY":
			return m[number(args[3])].add(args[2])
		case "ZREM":
			return oneIf(m[number(args[2])].put(""))
		}
		ranked := m.byScore()
		if args[0] == "ZPOPMIN" && len(ranked) > 0 {
			ranked = ranked[:2]
			m[number(ranked[0])].put("")
		}
		return bracket(ranked...)
	}),
}

// byScore returns each member followed by its score.
func (m *members) byScore() (ranked []string) {
	order := []int{0, 1, 2}
	slices.SortStableFunc(order, func(a, b int) int { return number(string(m[a])) - number(string(m[b])) })
	for _, member := range order {
		if m[member] != "" {
			ranked = append(ranked, strconv.Itoa(member), string(m[member]))
		}
	}
	return ranked
}
