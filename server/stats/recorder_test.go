package stats

import (
	"slices"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
)

type client struct{ settings state.Settings }

func (*client) Address() string        { return "address" }
func (*client) Name() string           { return "name" }
func (*client) Describe() string       { return "line" }
func (c *client) Get() *state.Settings { return &c.settings }

func newRecorder() (*Recorder, *command.Table) {
	c, table := new(client), fsm.NewTable()
	c.settings.SlowLogLen = 10
	return &Recorder{Stats: New(table), Client: c, Settings: c}, table
}

func TestAnErrorThatAScriptPassesOnIsCountedOnce(t *testing.T) {
	r, table := newRecorder()
	r.Record(&fsm.Effects{
		Calls:  []fsm.Call{{Spec: table.Named("eval"), ErrorCode: "WRONGTYPE", IsPassedOn: true}},
		Nested: map[fsm.Nested]int64{{Spec: table.Named("get")}: 5, {Spec: table.Named("get"), ErrorCode: "WRONGTYPE"}: 1},
	})
	get, eval := r.Commands["get"], r.Commands["eval"]
	got := []int64{get.Calls.Load(), get.Failed.Load(), eval.Failed.Load(), r.Errors()["WRONGTYPE"]}
	if want := []int64{6, 1, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheSlowLogShowsNoSecretAndNoInternalCommand(t *testing.T) {
	r, table := newRecorder()
	r.Record(&fsm.Effects{SlowLogMicros: 1000, Calls: []fsm.Call{
		{Spec: table.Named("get"), Args: []string{"get", "quick"}, Took: time.Microsecond},
		{Spec: table.Named("acl|setuser"), Args: []string{"acl", "setuser", "me", "on", "#hash"}, Took: time.Second},
		{Spec: table.Named("!exec"), Args: []string{"!exec"}, Took: time.Second},
	}})
	if got := r.SlowLog.Latest(10); len(got) != 1 || !slices.Equal(got[0].Args, []string{"acl", "setuser", "me", "(redacted)", "(redacted)"}) {
		t.Errorf("got %+v", got)
	}
}

func TestDenialsAddUp(t *testing.T) {
	r, _ := newRecorder()
	effects := &fsm.Effects{Denials: []fsm.Denial{{Denial: acl.Denial{Reason: acl.ForKey, Object: "k"}, Count: 3}}}
	effects.EarlierDenials[acl.ForKey] = 10
	r.Record(effects)
	r.Record(effects)
	if got := r.Denials.Latest(10); len(got) != 1 || got[0].Count != 6 || got[0].Context != "lua" || r.Denials.Total(acl.ForKey) != 26 {
		t.Errorf("got %+v, of %d in all", got, r.Denials.Total(acl.ForKey))
	}
}
