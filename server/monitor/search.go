package monitor

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	shownLocks = 100
	// searchedNames bounds the names that one request goes through, so that its cost does not
	// grow with the table. Locks with waiters do not count: the limit on connections bounds them.
	searchedNames = 50_000
	// namesPerLook bounds how long writes wait for a search.
	namesPerLook = 500
)

// query is what the reader has typed: any part of a name, or a whole one in Go's double quotes.
type query struct {
	text    string
	isExact bool
}

func parseQuery(typed string) query {
	if name, err := strconv.Unquote(typed); err == nil && typed[0] == '"' {
		return query{text: name, isExact: true}
	}
	return query{text: typed}
}

func (q query) matches(name string) bool {
	if q.isExact {
		return name == q.text
	}
	return strings.Contains(name, q.text)
}

// lookAtLocks shows the lock table and the time. Writes wait for look.
type lookAtLocks func(look func(table *lock.Table, now logical.Time))

// search chooses the locks to show to one user.
type search struct {
	query
	look   lookAtLocks
	maySee func(name string) bool
	// readable has a prefix of each name for which maySee is true.
	readable []string

	found []string
	// isCutShort means that some names were not looked at, for lack of time.
	isCutShort bool
}

// run finds the lock with just that name, those that have been waited for longest, and then
// the rest. It finds one more than is shown if it can, which tells that there are more.
func (s *search) run() {
	s.look(func(table *lock.Table, _ logical.Time) {
		if o := table.Overview(s.text, 0); o.HolderCount+o.WaiterCount > 0 {
			s.offer(s.text)
		}
	})
	if s.isExact {
		return
	}
	s.offerAwaited()
	prefixes := s.prefixes()
	for _, prefix := range prefixes {
		s.offerFrom(prefix, max(searchedNames/len(prefixes), shownLocks))
	}
}

func (s *search) hasEnough() bool { return len(s.found) > shownLocks }

func (s *search) offer(name string) {
	if !s.hasEnough() && s.matches(name) && !slices.Contains(s.found, name) && s.maySee(name) {
		s.found = append(s.found, name)
	}
}

func (s *search) offerAwaited() {
	var calls []*lock.Claim
	s.look(func(table *lock.Table, _ logical.Time) { calls = table.WaitingCalls() })
	slices.SortStableFunc(calls, func(a, b *lock.Claim) int { return cmp.Compare(a.Since, b.Since) })
	for _, call := range calls {
		for _, name := range call.Awaited() {
			s.offer(name)
		}
	}
}

// prefixes returns where in the order of names to look: first among the readable names that
// begin with the text, and then among all the readable ones.
func (s *search) prefixes() (all []string) {
	for _, prefix := range s.readable {
		if strings.HasPrefix(prefix, s.text) {
			all = append(all, prefix)
		} else if strings.HasPrefix(s.text, prefix) && !slices.Contains(all, s.text) {
			all = append(all, s.text)
		}
	}
	for _, prefix := range s.readable {
		if !strings.HasPrefix(prefix, s.text) {
			all = append(all, prefix)
		}
	}
	return all
}

// offerFrom offers at most so many of the names that have a prefix.
func (s *search) offerFrom(prefix string, most int) {
	for name := range s.namesWith(prefix) {
		if s.hasEnough() {
			return
		}
		if most == 0 {
			s.isCutShort = true
			return
		}
		most--
		s.offer(name)
	}
}

// namesWith yields the names that have a prefix, in order, and lets writes go on meanwhile.
func (s *search) namesWith(prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		names := make([]string, 0, namesPerLook)
		for from := prefix; !s.hasEnough(); from, names = names[len(names)-1]+"\x00", names[:0] {
			s.look(func(table *lock.Table, _ logical.Time) {
				for name := range table.Names(from) {
					if len(names) == namesPerLook || !strings.HasPrefix(name, prefix) {
						break
					}
					names = append(names, name)
				}
			})
			for _, name := range names {
				if !yield(name) {
					return
				}
			}
			if len(names) < namesPerLook {
				return
			}
		}
	}
}

// readablePrefixes returns what each of a user's patterns for reading has before its first wildcard.
func readablePrefixes(user *acl.User) (prefixes []string) {
	for _, selector := range user.Selectors {
		for _, rule := range selector.Keys() {
			access, pattern, _ := strings.Cut(rule, "~")
			if access != "%W" {
				prefixes = append(prefixes, pattern[:strings.IndexAny(pattern+"*", `*?[\`)])
			}
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes)
}
