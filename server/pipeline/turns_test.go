package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

func row(name string) *command.Spec { return fsm.TableAt(level.Latest).Named(name) }

func stepsOf(names string) (steps []fsm.Step) {
	for name := range strings.FieldsSeq(names) {
		steps = append(steps, fsm.Step{Spec: row(name)})
	}
	return steps
}

func TestWhichReadsRunAmongWrites(t *testing.T) {
	var conn turns
	conn.writes = RunSteps
	expect := func(names string, want int) {
		t.Helper()
		if got := conn.logged(stepsOf(names)); got != want {
			t.Errorf("of %q, %d steps are logged together, want %d", names, got, want)
		}
	}
	expect("get get", 0)
	expect("get set get set get", 5)
	expect("set lrange set", 1)

	conn.noteReads([]fsm.Call{{Spec: row("lrange"), Took: time.Microsecond}})
	expect("lrange set lrange set", 4)
	expect("set lrange get", 1)
	expect("set keys set", 1)
	expect("evalsha_ro set", 0)

	conn.noteReads([]fsm.Call{{Spec: row("lrange"), Took: longRead}})
	expect("set lrange set", 1)
	if !conn.mayBeLong(stepsOf("lrange")) || conn.mayBeLong(stepsOf("get smembers")) {
		t.Error("only another LRANGE should queue for a core")
	}
}

func TestAPipelineOfSlowWritesIsSentAFewAtATime(t *testing.T) {
	conn, steps := turns{writes: RunSteps}, stepsOf(strings.Repeat("eval ", 100))
	conn.noteWrites(&fsm.Request{Steps: steps, Ran: 2, Work: command.BatchWork})
	conn.noteWrites(&fsm.Request{Steps: steps[:2], Ran: 2, Work: command.BatchWork})
	for _, want := range []int{2, 4, 8, 16, 32, 64, 100} {
		count := conn.logged(steps)
		if count != want {
			t.Fatalf("%d are sent, want %d", count, want)
		}
		conn.noteWrites(&fsm.Request{Steps: steps[:count], Ran: count})
	}
}
