package fsm_test

import (
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
)

// The count is found in one way behind a few trimmed entries, and in another behind many.
func TestAWaitToClaimCountsOnlyTheIdleEntriesThatAreLeft(t *testing.T) {
	for _, trimmed := range []int{3, 1000} {
		c := fsmtest.New(t, fsm.NoObserver{})
		id := func(after int) string { return strconv.Itoa(trimmed+after) + "-0" }
		c.Do("EVAL", `for i = 1, tonumber(ARGV[1]) do redis.call('XADD', 's', i .. '-0', 'f', 'v') end`, "0", strconv.Itoa(trimmed+5))
		c.Do("XGROUP", "CREATE", "s", "g", "0")
		c.Do("XREADGROUP", "GROUP", "g", "dead", "STREAMS", "s", ">")
		c.Do("XTRIM", "s", "MAXLEN", "5")
		c.Do("XDEL", "s", id(2))
		_, wait := c.Do("XREADGROUP", "GROUP", "g", "heir", "CLAIM", "1000", "BLOCK", "0", "STREAMS", "s", ">")
		expectSupply := func(when string, want int64) {
			t.Helper()
			view := c.Machine().View(0)
			if got, _ := wait.Share.Supply(view.Get("s"), c.Machine().Progress().Time); got != want {
				t.Errorf("behind %d trimmed entries, %s, the supply is %d, want %d", trimmed, when, got, want)
			}
		}
		expectSupply("before any is idle", 0)
		c.Sleep(1500)
		c.Do("XCLAIM", "s", "g", "busy", "0", id(3), id(4))
		expectSupply("with one deleted and two claimed", 2)
		c.Do("XNACK", "s", "g", "FAIL", "IDS", "1", id(4))
		expectSupply("with one of those released", 3)
		c.Do("XTRIM", "s", "MAXLEN", "0")
		expectSupply("with none left", 0)
	}
}
