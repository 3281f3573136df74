package stats

import (
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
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

// Record takes in what the state machine did for the client.
func (r *Recorder) Record(effects *fsm.Effects) {
	if effects.Hits > 0 {
		r.KeyHits.Add(effects.Hits)
	}
	if effects.Misses > 0 {
		r.KeyMisses.Add(effects.Misses)
	}
	settings := r.Settings.Get()
	for i := range effects.Calls {
		r.record(&effects.Calls[i], settings, effects.SlowLogMicros)
	}
	for nested, count := range effects.Nested {
		if nested.IsRejected {
			r.Commands[nested.Spec.Name].Rejected.Add(count)
		} else {
			r.count(nested.Spec, count, nested.ErrorCode)
		}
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
func (r *Recorder) Ran(call *fsm.Call) {
	settings := r.Settings.Get()
	r.record(call, settings, settings.SlowLogMicros)
}

// IsSlow reports whether a command that takes so long enters the slow log.
func (r *Recorder) IsSlow(took time.Duration) bool {
	return isSlow(took, r.Settings.Get().SlowLogMicros)
}

// WaitedFor takes in a wait for the cluster.
func (r *Recorder) WaitedFor(took time.Duration) {
	r.Waited += took
	r.Latency.note(EventClusterWait, took, r.Settings.Get())
}

func (r *Recorder) record(call *fsm.Call, settings *state.Settings, slowLogMicros int64) {
	if !call.IsPassedOn {
		r.countErrors(call.ErrorCode, 1)
	}
	if call.Spec.Has(command.Internal) {
		return
	}
	tally := r.count(call.Spec, 1, call.ErrorCode)
	if call.Took > 0 {
		tally.Nanos.Add(int64(call.Took))
		if settings.TracksLatency() {
			tally.addTime(call.Took)
		}
		r.Latency.note(eventOf(call.Spec), call.Took, settings)
	}
	if isSlow(call.Took, slowLogMicros) && !call.Spec.Has(command.RunsTransaction) { // its commands are logged one by one
		r.SlowLog.addCall(call, r.Client.Address(), r.Client.Name(), settings.SlowLogLen)
	}
}

func (r *Recorder) count(spec *command.Spec, calls int64, errorCode string) *Command {
	tally := r.Commands[spec.Name]
	r.OwnCalls += calls
	tally.Calls.Add(calls)
	if errorCode != "" {
		tally.Failed.Add(calls)
	}
	return tally
}

// RanElsewhere logs a command that was slow on this node's replica, though another node has
// its client. That node's address and name stand for the client's.
func (s *Stats) RanElsewhere(from fsm.Hello, call fsm.Call, settings *state.Settings) {
	if call.Spec.Has(command.RunsTransaction) {
		call.Args = []string{"EXEC"}
	}
	s.Latency.note(eventOf(call.Spec), call.Took, settings)
	if isSlow(call.Took, settings.SlowLogMicros) {
		s.SlowLog.addCall(&call, from.Address, "node:"+from.Node, settings.SlowLogLen)
	}
}

func isSlow(took time.Duration, slowLogMicros int64) bool {
	return slowLogMicros >= 0 && took.Microseconds() >= slowLogMicros
}

func (l *SlowLog) addCall(call *fsm.Call, address, name string, keep int64) {
	l.Add(SlowCall{At: time.Now(), Took: call.Took, Args: call.Spec.WithoutSecrets(call.Args), Address: address, Name: name}, keep)
}

// Denied logs that the client was denied something a number of times.
func (r *Recorder) Denied(denial *acl.Denial, context string, count int64) {
	r.Denials.Add(Denial{
		Reason: denial.Reason, Context: context, Object: denial.Object, User: denial.User, Client: r.Client.Describe(), Count: count,
	})
}
