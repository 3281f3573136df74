package monitor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// locks is a table that counts how often it is looked at.
type locks struct {
	lock.Observer
	table *lock.Table
	now   logical.Time
	looks int
}

func (*locks) Publish(string, string) int { return 0 }

// manyLocks holds job:0000000 and so on.
func manyLocks(t testing.TB, count int) *locks {
	l := &locks{}
	l.table = lock.New(1, l)
	for i := range count {
		l.ask(t, lock.Exclusive, fmt.Sprintf("job:%07d", i))
	}
	return l
}

// ask takes locks, or waits for them, as a new owner.
func (l *locks) ask(t testing.TB, mode lock.Mode, names ...string) {
	l.now++
	request := lock.Request{
		Names: names, Owner: fmt.Sprint(l.now), Mode: mode, TTLMillis: 1e9, WaitMillis: 1e9,
		Caller: ticket.ID{Incarnation: ticket.Incarnation(1e9 - l.now), Serial: 1},
	}
	if _, err := l.table.Acquire(request, &logical.Instant{Now: l.now, Committed: l.now}); err != nil {
		t.Fatal(err)
	}
}

func (l *locks) search(t testing.TB, rules, typed string) search {
	users, err := acl.NewUsers().Set("reader", append(strings.Fields(rules), "+lock.info"))
	if err != nil {
		t.Fatal(err)
	}
	user := users.Named("reader")
	l.looks = 0
	s := search{
		query: parseQuery(typed), readable: readablePrefixes(user),
		look: func(look func(*lock.Table, logical.Time)) { l.looks++; look(l.table, l.now) },
		maySee: func(name string) bool {
			return user.Judge(&acl.Request{Command: "lock.info", Keys: []acl.Key{{Name: name, Access: acl.Read}}}) == nil
		},
	}
	s.run()
	return s
}

func TestASearchFindsWhatMattersAmongManyLocks(t *testing.T) {
	l := manyLocks(t, searchedNames+5000)
	for _, name := range []string{"shop:a", "shop:b", "zoo", "zoo", "zo", "x\xff", "yak", "yak"} {
		l.ask(t, lock.Exclusive, name)
	}
	l.ask(t, lock.Exclusive, "shop:b", "shop:c")
	for range 2 * namesPerLook {
		l.ask(t, lock.Shared, "shop:aa")
	}
	for _, test := range []struct {
		rules, typed string
		first        []string
		count        int
		isCutShort   bool
	}{
		{"~*", "", []string{"zoo", "yak", "shop:b", "shop:c", "job:0000000"}, shownLocks + 1, false},
		{"~*", "zo", []string{"zo", "zoo"}, 2, true},
		{"~*", "job:0054999", []string{"job:0054999"}, 1, true},
		{"~*", "job:005499", []string{"job:0054990"}, 10, true},
		{"~*", "0000499", []string{"job:0000499"}, 1, true},
		{"~*", "0000500", []string{"job:0000500"}, 1, true},
		{"~*", "ak", []string{"yak"}, 1, true},
		{"~*", `"zo"`, []string{"zo"}, 1, false},
		{"~*", `"x\xff"`, []string{"x\xff"}, 1, false},
		{"~*", `"z"`, nil, 0, false},
		{"%R~shop:*", "", []string{"shop:b", "shop:c", "shop:a", "shop:aa"}, 4, false},
		{"%R~shop:*", ":a", []string{"shop:a", "shop:aa"}, 2, false},
		{"%R~shop:*", "zoo", nil, 0, false},
		{"%R~shop:*", `"zoo"`, nil, 0, false},
		{"~*:none ~shop:? %W~job:*", "", []string{"shop:b", "shop:c", "shop:a"}, 3, true},
		{"~*:a", "shop", []string{"shop:a"}, 1, true},
		{"%W~*", "", nil, 0, false},
	} {
		s := l.search(t, test.rules, test.typed)
		if len(s.found) != test.count || !slices.Equal(s.found[:len(test.first)], test.first) || s.isCutShort != test.isCutShort {
			t.Errorf("%+v: found %d, with %q first, and isCutShort is %v", test, len(s.found), s.found[:min(len(s.found), 6)], s.isCutShort)
		}
		if most := searchedNames/namesPerLook + 5; l.looks > most || (test.count > shownLocks && l.looks > 3) {
			t.Errorf("%+v: it looked at the table %d times", test, l.looks)
		}
	}
}

func BenchmarkSearchAmongAMillionLocks(b *testing.B) {
	l := manyLocks(b, 1_000_000)
	for _, test := range [][2]string{{"~*", ""}, {"~*", "job:09999"}, {"~*", "absent"}, {"~shop:*", ""}, {"~*:shop", ""}} {
		b.Run(test[0]+","+test[1], func(b *testing.B) {
			for b.Loop() {
				l.search(b, test[0], test[1])
			}
		})
	}
}
