package fsm_test

import (
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const briefKeys = 3000

// withBriefKeys returns a cluster whose keys all last a second.
func withBriefKeys(t *testing.T) *restoring {
	c := newRestoring(t)
	c.expect("(nil)", "EVAL", `for i = 1, ARGV[1] do redis.call('SET', i, 'v', 'PX', 1000) end`, "0", strconv.Itoa(briefKeys))
	return c
}

func unswept(c *restoring) int {
	view := c.Machine().State().Keys.View(0, &logical.Instant{}) // when nothing was due
	_, timers := view.Len()
	return timers
}

func TestAnEntrySweepsAsManyKeysAsItGivesTTLs(t *testing.T) {
	for _, call := range []string{
		`'SET', 'new' .. i, 'v', 'PX', 1000`,
		`'COPY', 'lasting', 'new' .. i`,
		`'RESTORE', 'new' .. i, 1000, redis.call('DUMP', 'lasting')`,
	} {
		c := withBriefKeys(t)
		c.expect("OK", "SET lasting v EX 1000")
		c.Sleep(2000)
		c.Append(fsm.Tick{})
		before := unswept(c)
		c.expect("(nil)", "EVAL", "for i = 1, 1000 do redis.call("+call+") end", "0")
		if after := unswept(c); before < briefKeys/2 || after > before {
			t.Errorf("%d timers after a tick, and %d after 1,000 of %s", before, after, call)
		}
	}
}

func TestARestoreLeavesItsExpiredKeysToTheTicks(t *testing.T) {
	chunks, c := withBriefKeys(t).backup(), newRestoring(t)
	c.Sleep(2000)
	c.begin("IFEMPTY")
	c.stage(chunks...)
	c.commit("OK")
	if left := unswept(c); left != briefKeys {
		t.Errorf("the commit swept %d keys", briefKeys-left)
	}
	c.expect("(integer) 0", "DBSIZE")
}

func TestExpiredKeysMakeRoomQuicklyWhenMemoryIsFull(t *testing.T) {
	c := withBriefKeys(t)
	c.expect("OK", "CONFIG SET maxmemory", strconv.FormatInt(c.Machine().State().Keys.Bytes()*3/4, 10))
	c.expect("(error) OOM", "SET k v")
	c.Sleep(2000)
	c.expect("OK", "SET k v")
}
