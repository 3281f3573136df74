package command_test

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
)

func TestOnlyAStreamsEntriesCountForWatch(t *testing.T) {
	for line, aborts := range map[string]bool{
		"XGROUP CREATE s h 0":          false,
		"XGROUP DESTROY s g":           false,
		"XSETID s 9-9":                 false,
		"XGROUP CREATE t g 0 MKSTREAM": true,
		"XDEL s 1-1":                   true,
	} {
		cluster := fsmtest.New(t, fsm.NoObserver{})
		cluster.Ticket = 1
		cluster.Do("XADD", "s", "1-1", "a", "1")
		cluster.Do("XGROUP", "CREATE", "s", "g", "0")
		cluster.Do(connection.WatchArgs("s", "t")...)
		cluster.Do(strings.Fields(line)...)
		if reply, _ := cluster.Do(new(connection.Transaction).Args(1)...); (reply == "*-1\r\n") != aborts {
			t.Errorf("after %s, EXEC gives %q", line, reply)
		}
	}
}
