package fsm_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/resp"
)

// recording returns a cluster that records effects, on a clock that moves 1 ms at each reading.
func recording(t *testing.T) *fsmtest.Cluster {
	var now time.Duration
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Effects = &fsm.Effects{Clock: func() time.Duration {
		now += time.Millisecond
		return now
	}}
	return c
}

func transaction(commands ...string) []string {
	var queued connection.Transaction
	for _, text := range commands {
		args := strings.Fields(text)
		queued.Add(fsm.TableAt(level.Latest).Named(args[0]), args)
	}
	return queued.Args(0)
}

func describeCalls(e *fsm.Effects) (calls []string) {
	for _, call := range e.Calls {
		calls = append(calls, fmt.Sprintf("%s %v %q %d", call.Spec.Name, call.Took, call.ErrorCode, call.ReplyEnd))
	}
	return calls
}

func TestEffectsListTheCommandsOfATransaction(t *testing.T) {
	c := recording(t)
	c.Do(transaction("set k v", "llen k", "get missing")...)
	want := []string{`set 1ms "" 9`, `llen 1ms "WRONGTYPE" 77`, `get 1ms "" 82`, `!exec 1ms "" 0`}
	if got := describeCalls(c.Effects); !slices.Equal(got, want) || c.Effects.Hits != 1 || c.Effects.Misses != 1 {
		t.Errorf("got %q with %d hits and %d misses, want %q with one of each", got, c.Effects.Hits, c.Effects.Misses, want)
	}
}

func TestAPrematureTransactionIsRecordedOnce(t *testing.T) {
	c := recording(t)
	c.Do("set", "k", "v", "px", "10")
	c.Effects.Reset()
	c.Sleep(20)
	c.Do(transaction("get k")...)
	if got := describeCalls(c.Effects); len(got) != 2 {
		t.Errorf("got %q, want the GET and its transaction", got)
	}
}

func TestEffectsOnlyCountTheCommandsOfAScript(t *testing.T) {
	c := recording(t)
	c.Do("eval", "for i = 1, 5000 do redis.call('incr', 'n') redis.pcall('llen', 'n') end return redis.call('llen', 'n')", "0")
	table := fsm.TableAt(level.Latest)
	want := map[fsm.Nested]int64{{Spec: table.Named("incr")}: 5000, {Spec: table.Named("llen"), ErrorCode: "WRONGTYPE"}: 5001}
	if !maps.Equal(c.Effects.Nested, want) {
		t.Errorf("got %v, want %v", c.Effects.Nested, want)
	}
	if calls := c.Effects.Calls; len(calls) != 1 || !calls[0].IsPassedOn {
		t.Errorf("got %+v, want only the script, with its command's error", calls)
	}
}

func TestEffectsKeepTheLatestDenialsAndCountTheRest(t *testing.T) {
	c := recording(t)
	c.Do("acl", "setuser", "limited", "on", "nopass", "+@all", "~mine")
	const script = "local long = ('x'):rep(5000) for i = 1, 1000 do redis.pcall('get', i .. long) redis.pcall('get', 'again') end"
	c.Run(fsm.Command{Args: []string{"eval", script, "0"}, User: c.Machine().State().Users.Named("limited").ID})
	denials, earlier := c.Effects.Denials, c.Effects.EarlierDenials[acl.ForKey]
	if len(denials) != fsm.KeptDenials || earlier != 1000-(fsm.KeptDenials-1) {
		t.Fatalf("%d denials are kept, and %d counted", len(denials), earlier)
	}
	if last := denials[len(denials)-1]; last.Object != "again" || last.Count != 1000 || len(denials[0].Object) != fsm.DeniedTextBytes {
		t.Errorf("the last is %+v, and the first has %d bytes", last, len(denials[0].Object))
	}
}

func TestEffectsCostAReadNoAllocation(t *testing.T) {
	c := recording(t)
	c.Do("set", "k", "v")
	allocations := func(effects *fsm.Effects) float64 {
		get := fsm.Step{Command: fsm.Command{Args: []string{"get", "k"}}, Spec: fsm.TableAt(level.Latest).Named("get")}
		request := &fsm.Request{Steps: slices.Repeat([]fsm.Step{get}, 100), Reply: resp.NewWriter(resp.RESP2), Effects: effects}
		return testing.AllocsPerRun(20, func() {
			c.Machine().Reader().Read(request, 0, 0, math.MaxInt32)
			request.Reply.Truncate(0)
			c.Effects.Reset()
		})
	}
	if with, without := allocations(c.Effects), allocations(nil); with != without || with > 2 {
		t.Errorf("100 reads allocate %v times with effects, and %v times without", with, without)
	}
}
