package info

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/settings"
)

// world is a node and a connection to it.
type world struct {
	Node
	isOutOfContact, isDismissed bool
}

func (*world) Status() cluster.Status { return cluster.Status{} }
func (w *world) IsOutOfContact() bool { return w.isOutOfContact }
func (w *world) DismissProbe()        { w.isDismissed = true }

func TestOnlyAFailedHealthCheckIsClosed(t *testing.T) {
	for _, test := range []struct {
		request, want               string
		isOutOfContact, isDismissed bool
	}{
		{"INFO replication", "role:master", false, false},
		{"INFO replication", "role:slave", true, true},
		{"INFO cluster REPLICATION", "master_repl_offset:0\r\n\r\n# Cluster", true, false},
	} {
		w, reply := &world{isOutOfContact: test.isOutOfContact}, resp.NewWriter(resp.RESP2)
		info(Session{Sources: &Sources{Node: w, Settings: settings.New(0, state.New(0, 0, level.Latest, state.NoObserver{}))}, Reply: local.Reply{Writer: reply}, Conn: w}, strings.Fields(test.request))
		if got := string(reply.Bytes()); !strings.Contains(got, test.want) || w.isDismissed != test.isDismissed {
			t.Errorf("%+v: got %q, dismissed %v", test, got, w.isDismissed)
		}
	}
}
