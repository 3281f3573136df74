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
