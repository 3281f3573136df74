package command_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestTheTableHasEveryDataCommandOfRedis(t *testing.T) {
	redis, table := realredis.Start8(t).Dial(t), fsm.NewTable()
	refusedByTheServer := []string{"pfdebug", "pfselftest", "migrate", "restore-asking", "trimslots", "wait", "waitaof"}
	for category := range strings.FieldsSeq("keyspace string bitmap hash list set sortedset stream hyperloglog geo blocking") {
		names := redis.Do("COMMAND", "LIST", "FILTERBY", "ACLCAT", category).Items
		if len(names) == 0 {
			t.Errorf("Redis has no commands in %s", category)
		}
		for _, name := range names {
			if table.Named(name.Text) == nil && !slices.Contains(refusedByTheServer, name.Text) {
				t.Errorf("%s is missing", name.Text)
			}
		}
	}
}
