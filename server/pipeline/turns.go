package pipeline

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

const (
	// quickRead is the most that a read may take, if more like it are to run among writes.
	quickRead = fsm.ReadTurn / 2
	// longRead is how long a read takes before the connection's next one of that kind queues for a core.
	longRead = 10 * time.Millisecond
)

// turns keeps one connection's slow commands out of the others' way. Nobody knows which
// are slow before they run, so it goes by how the connection's last ones went.
type turns struct {
	// writes is the most writes to send in one request. What a batch has no
	// room for is sent again, and a long pipeline of slow commands must not fill the log with copies.
	writes int
	// reads is the most reads to run among those writes, not counting the Fast ones. There a read holds
	// up its node's replica. But to run it apart splits the run, which costs a commit.
	reads int
	// slowRead is the row of the last read, if that was long.
	slowRead *command.Spec
}

// logged returns how many steps from the front of a run go through the log together. If that is 0,
// the first is a read.
func (t *turns) logged(steps []fsm.Step) (count int) {
	writes, reads, isAfterWrite := 0, 0, false
	for i := range steps {
		switch step := &steps[i]; {
		case step.IsLogged():
			if writes++; writes > t.writes {
				return count
			}
			isAfterWrite = true
		case step.Spec != nil && !step.Spec.Has(command.Fast):
			if reads++; reads > t.reads || step.Spec.Has(command.Dangerous|command.RunsScript) {
				return count
			}
			isAfterWrite = false // so it goes along only if a write follows
		}
		if isAfterWrite {
			count = i + 1
		}
	}
	return count
}

// noteWrites is told of a request that has been applied.
func (t *turns) noteWrites(r *fsm.Request) {
	if r.Ran < len(r.Steps) && !r.Postponed {
		t.writes = r.Ran
	} else if r.Work < command.BatchWork/2 {
		t.writes = min(2*t.writes, RunSteps)
	}
}

// noteReads is told of the calls of each request.
func (t *turns) noteReads(calls []fsm.Call) {
	var count int
	var slowest fsm.Call
	for _, call := range calls {
		if call.IsQueued || call.Spec.Has(command.Write|command.Fast|command.Stateless) {
			continue
		}
		if count++; call.Took >= slowest.Took {
			slowest = call
		}
	}
	switch {
	case count == 0:
		return
	case slowest.Took < quickRead:
		t.reads = min(t.reads+4*count, RunSteps)
	default:
		t.reads = 0
	}
	t.slowRead = nil
	if slowest.Took >= longRead {
		t.slowRead = slowest.Spec
	}
}

// mayBeLong reports whether some reads are like the last long one.
func (t *turns) mayBeLong(steps []fsm.Step) bool {
	return t.slowRead != nil && slices.ContainsFunc(steps, func(s fsm.Step) bool { return s.Spec == t.slowRead })
}

// Cores lets only some long reads run at a time. If every core ran one, each goroutine on a
// write's way would wait for Go to interrupt them.
type Cores chan struct{}

// NewCores leaves half of a number of cores to the rest of the node.
func NewCores(cores int) Cores { return make(Cores, max(cores/2, 1)) }

// take waits for a core. After a timeout the read goes ahead without one.
func (c Cores) take(timeout time.Duration) (giveBack func()) {
	select {
	case c <- struct{}{}:
		return func() { <-c }
	case <-time.After(timeout):
		return func() {}
	}
}
