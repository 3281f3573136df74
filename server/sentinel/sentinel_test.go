package sentinel

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

// world is a node, a connection to it, and the subscribers there.
type world struct {
	Node
	outage    error
	published []string
}

func (*world) Status() cluster.Status { return cluster.Status{} }
func (*world) IsCutOff() bool         { return false }
func (*world) Master() fsm.Master     { return fsm.Master{Appointment: fsm.Appointment{Address: "old:1"}} }
func (*world) IsLoggedIn() bool       { return true }
func (*world) LocalAddress() string   { return "here:1" }
func (*world) Get() *state.Settings   { return new(state.Settings) }
func (w *world) CatchUp() error       { return w.outage }

func (*world) WaitForCluster(wait func(time.Duration) error) error { return wait(time.Second) }

func (*world) AwaitMaster(context.Context, time.Duration) (fsm.Master, error) {
	return fsm.Master{Appointment: fsm.Appointment{Address: "new:2"}}, nil
}

func (w *world) Publish(_, text string) int {
	w.published = append(w.published, text)
	return 0
}

func (w *world) ask(names *Names, name string) string {
	reply := resp.NewWriter(resp.RESP2)
	err := withMaster(sentinelAddress)(Session{Node: w, Names: names, Conn: w, Reply: local.Reply{Writer: reply}}, []string{"", "", name})
	return string(err) + string(reply.Bytes())
}

func TestANodeWithNoLeaderNamesNoMasterAndGivesNoError(t *testing.T) {
	w := new(world)
	if got := w.ask(new(Names), "app"); got != "*2\r\n$3\r\nnew\r\n$1\r\n2\r\n" {
		t.Errorf("with a leader: %q", got)
	}
	w.outage = cluster.ErrTryAgain
	if got := w.ask(new(Names), "app"); got != "*-1\r\n" {
		t.Errorf("with none: %q", got)
	}
}

func TestAChangeIsAnnouncedUnderTheLatestNamesAskedFor(t *testing.T) {
	w := new(world)
	names := &Names{Settings: w}
	for i := range rememberedNames + 1 {
		w.ask(names, fmt.Sprint("app", i))
	}
	w.ask(names, "two words")
	names.AnnounceMaster(w, "old:1", "new:2")
	if asked := w.published[len(w.Get().MasterNames()):]; len(asked) != rememberedNames || asked[0] != "app1 old 1 new 2" {
		t.Errorf("got %q", w.published)
	}
}
