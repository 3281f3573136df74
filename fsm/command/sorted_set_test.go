package command_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
)

func TestOneSortedSetNamedOverAndOverCostsLittle(t *testing.T) {
	const members, mentions = 20_000, 200_000
	cluster := fsmtest.New(t, fsm.NoObserver{})
	add := []string{"ZADD", "big"}
	for i := range members {
		add = append(add, "1", strconv.Itoa(i))
	}
	cluster.Do(add...)
	cluster.Do("ZADD", "other", "1", "0")
	const refusal = "-ERR keys that are named more than twice"
	for _, test := range []struct{ command, first, want string }{
		{"ZUNIONSTORE out", "big", refusal},
		{"ZINTERSTORE out", "big", refusal},
		{"ZINTERSTORE out", "other", ":1\r\n"},
		{"ZINTERCARD", "big", ":20000\r\n"},
		{"ZDIFFSTORE out", "big", ":0\r\n"},
	} {
		args := append(strings.Fields(test.command), strconv.Itoa(1+mentions), test.first)
		got, _ := cluster.Do(append(args, slices.Repeat([]string{"big"}, mentions)...)...)
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s of %s and big: got %q, want %q", test.command, test.first, got, test.want)
		}
	}
}

func TestALargeStoredSetKeepsEveryNegativeZero(t *testing.T) {
	const members = 200
	cluster := fsmtest.New(t, fsm.NoObserver{})
	for i := range members {
		cluster.Do("ZADD", "zeros", "0", "m"+strconv.Itoa(i))
	}
	cluster.Do("ZUNIONSTORE", "union", "1", "zeros", "WEIGHTS", "-1")
	cluster.Do("ZRANGESTORE", "range", "union", "0", "-1")
	dump, _ := cluster.Do("DUMP", "union")
	_, payload, _ := strings.Cut(strings.TrimSuffix(dump, "\r\n"), "\r\n")
	cluster.Do("RESTORE", "restored", "0", payload)
	for _, key := range []string{"union", "range", "restored"} {
		reply, _ := cluster.Do("ZRANGE", key, "0", "-1", "WITHSCORES")
		if got := strings.Count(reply, "\n-0\r"); got != members {
			t.Errorf("%s has %d scores of -0, want %d", key, got, members)
		}
	}
}
