package command_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestKeysAmongOptionsAreFoundAsRedisFindsThem(t *testing.T) {
	redis, table := realredis.Start8(t).Dial(t), fsm.NewTable()
	for _, line := range []string{
		"XREAD COUNT 1 BLOCK 0 STREAMS a b 0 0",
		"XREADGROUP GROUP g c NOACK STREAMS a streams > >",
		"GEORADIUS a 0 0 1 m",
		"GEORADIUS a 0 0 1 m ASC storedist b",
		"GEORADIUSBYMEMBER a m 1 m STORE b",
		"SORT a LIMIT 0 1 STORE b",
	} {
		args := strings.Fields(line)
		var ours, theirs []string
		for _, position := range table.Named(args[0]).Keys.Positions(args) {
			ours = append(ours, args[position])
		}
		for _, key := range redis.Do(append([]string{"COMMAND", "GETKEYS"}, args...)...).Items {
			theirs = append(theirs, key.Text)
		}
		if !slices.Equal(ours, theirs) {
			t.Errorf("%s: the keys are %q, and in Redis %q", line, ours, theirs)
		}
	}
}
