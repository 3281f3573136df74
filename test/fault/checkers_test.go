package fault

import (
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// isLinearizable checks commands that ran one after another, each written as
// "command -> reply", with ? for none.
func isLinearizable[S comparable](m model[S], lines ...string) bool {
	var h history
	for i, line := range lines {
		command, reply, _ := strings.Cut(line, " -> ")
		res := result{sent: time.Duration(2 * i), ended: time.Duration(2*i + 1)}
		if res.Text = reply; reply == "?" {
			res.outcome = unknown
		}
		m.add(&h, i, strings.Fields(command), res)
	}
	return porcupine.CheckOperations(m.forPorcupine(), h.operations)
}

func TestModelsTellRightFromWrong(t *testing.T) {
	const acquireA, acquireB = "LOCK.ACQUIRE l a 9 NOTE 1 -> ", "LOCK.ACQUIRE l b 9 NOTE 2 -> "
	for name, legal := range map[string]bool{
		"a write in doubt that lands late": isLinearizable(registers, "SET k 1 -> ?", "GET k -> nil", "GET k -> 1"),
		"one that never lands":             isLinearizable(counters, "INCRBY k 1 -> ?", "INCRBY k 2 -> 2"),
		"a grant that was not delivered":   isLinearizable(locks, acquireA+"?", acquireB+"nil", acquireB+"7"),
		"a repeated acquire":               isLinearizable(locks, acquireA+"7", acquireA+"7", "LOCK.RELEASE l a -> 1", acquireB+"8"),
		"pops in order":                    isLinearizable(sortedSets, "ZADD k 10 0 -> 1", "ZADD k 9 1 -> 1", "ZPOPMIN k -> [1 9]"),
	} {
		if !legal {
			t.Errorf("%s was refused", name)
		}
	}
	for name, legal := range map[string]bool{
		"a stale read":               isLinearizable(registers, "SET k 1 -> OK", "SET k 2 -> OK", "GET k -> 1"),
		"a write that comes undone":  isLinearizable(registers, "SET k 1 -> ?", "GET k -> 1", "GET k -> nil"),
		"a doubled increment":        isLinearizable(counters, "INCRBY k 1 -> ?", "GET k -> 2"),
		"a lost field":               isLinearizable(hashes, "HSET k 1 5 -> 1", "HMGET k 0 1 2 -> [nil nil nil]"),
		"a member popped twice":      isLinearizable(sortedSets, "ZADD k 9 1 -> 1", "ZPOPMIN k -> [1 9]", "ZPOPMIN k -> [1 9]"),
		"two holders":                isLinearizable(locks, acquireA+"7", acquireB+"8"),
		"a token used again":         isLinearizable(locks, acquireA+"7", "LOCK.BREAK l -> 1", acquireB+"7"),
		"a renewed grant taken away": isLinearizable(locks, acquireA+"?", "LOCK.RENEW l a 9 -> 7", acquireB+"8"),
	} {
		if legal {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestResourceSeesOverlapsAndTokensThatGoBack(t *testing.T) {
	held := func(limit int, token int64, from, until time.Duration) hold {
		return hold{name: "l", limit: limit, token: token, from: from, until: until}
	}
	for name, c := range map[string]struct {
		holds                 []hold
		overlaps, regressions int
	}{
		"in turn":               {[]hold{held(1, 2, 5, 9), held(1, 1, 1, 5)}, 0, 0},
		"two exclusive":         {[]hold{held(1, 1, 1, 5), held(1, 2, 4, 9)}, 1, 0},
		"readers in any order":  {[]hold{held(0, 2, 1, 5), held(0, 1, 2, 9)}, 0, 0},
		"a reader and a writer": {[]hold{held(1, 1, 1, 5), held(0, 2, 4, 9)}, 1, 0},
		"one over the limit":    {[]hold{held(2, 1, 1, 9), held(2, 2, 2, 9), held(2, 3, 3, 9)}, 1, 0},
		"an older token":        {[]hold{held(1, 2, 1, 5), held(1, 1, 6, 9)}, 0, 1},
	} {
		r := resource{holds: c.holds}
		if overlaps, regressions := r.overlaps(), r.regressions(); len(overlaps) != c.overlaps || len(regressions) != c.regressions {
			t.Errorf("%s: found %q and %q", name, overlaps, regressions)
		}
	}
}
