package stats

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/resp"
)

// Client is what the logs say of a connection.
type Client interface {
	Address() string
	Name() string
	// Describe returns the connection's line of CLIENT LIST, as of now.
	Describe() string
}

// Recorder counts and logs what one client does. Only that client's goroutine may use it.
type Recorder struct {
	*Stats
	Client   Client
	Settings interface{ Get() *state.Settings }
	// Waited is how long the present command has waited for the cluster.
	Waited time.Duration
	// OwnCalls counts the client's commands that have run, with those of its scripts.
	OwnCalls int64
}

// Called is Stats.Called for the client's own calls.
func (r *Recorder) Called(name string, calls int64, took time.Duration, failed bool) {
	r.OwnCalls += calls
	r.Stats.Called(name, calls, took, failed)
}

// Record takes in what the state machine did for the client.
func (r *Recorder) Record(effects *fsm.Effects) {
	if effects.Hits > 0 {
		r.KeyHits.Add(effects.Hits)
	}
	if effects.Misses > 0 {
		r.KeyMisses.Add(effects.Misses)
	}
	for i := range effects.Calls {
		r.record(&effects.Calls[i], effects.SlowLogMicros)
	}
	for nested, count := range effects.Nested {
		r.Called(nested.Spec.Name, count, 0, nested.ErrorCode != "")
		r.countErrors(nested.ErrorCode, count)
	}
	for _, denial := range effects.Denials {
		context := "lua"
		if denial.IsQueued {
			context = "multi"
		}
		r.Denied(&denial.Denial, context, denial.Count)
	}
	for reason, count := range effects.EarlierDenials {
		if count > 0 {
			r.Denials.totals[reason].Add(count)
		}
	}
}

// Ran takes in a command that was answered outside the state machine. As in Redis, a
// command's time leaves out all waiting, which here includes the wait for a majority.
func (r *Recorder) Ran(spec *command.Spec, args []string, took time.Duration, reply []byte) {
	r.record(&fsm.Call{Spec: spec, Args: args, Took: took, ErrorCode: resp.ErrorCode(reply)}, r.Settings.Get().SlowLogMicros)
}

func (r *Recorder) record(call *fsm.Call, slowLogMicros int64) {
	if !call.IsPassedOn {
		r.countErrors(call.ErrorCode, 1)
	}
	if call.Spec.Has(command.Internal) {
		return
	}
	r.Called(call.Spec.Name, 1, call.Took, call.ErrorCode != "")
	if isSlow(call.Took, slowLogMicros) {
		r.SlowLog.addCall(call, r.Client.Address(), r.Client.Name(), r.Settings.Get().SlowLogLen)
	}
}

// RanElsewhere logs a command that was slow on this node's replica, though another node has
// its client. That node's address and name stand for the client's.
func (s *Stats) RanElsewhere(from fsm.Hello, call fsm.Call, settings *state.Settings) {
	if call.Spec.Has(command.RunsTransaction) {
		call.Args = []string{"EXEC"}
	}
	if isSlow(call.Took, settings.SlowLogMicros) {
		s.SlowLog.addCall(&call, from.Address, "node:"+from.Node, settings.SlowLogLen)
	}
}

func isSlow(took time.Duration, slowLogMicros int64) bool {
	return slowLogMicros >= 0 && took.Microseconds() >= slowLogMicros
}

func (l *SlowLog) addCall(call *fsm.Call, address, name string, keep int64) {
	slow := SlowCall{At: time.Now(), Took: call.Took, Args: call.Args, Address: address, Name: name}
	if secret := call.Spec.SecretFrom; secret > 0 {
		slow.Args = slices.Concat(call.Args[:secret], []string{"(redacted)"})
	}
	l.Add(slow, keep)
}

// Denied logs that the client was denied something a number of times.
func (r *Recorder) Denied(denial *acl.Denial, context string, count int64) {
	r.Denials.Add(Denial{
		Reason: denial.Reason, Context: context, Object: denial.Object, User: denial.User, Client: r.Client.Describe(), Count: count,
	})
}
