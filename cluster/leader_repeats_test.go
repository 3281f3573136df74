package cluster

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
)

func TestALargeBatchIsAppendedOnceInATerm(t *testing.T) {
	set := []fsm.Command{{Args: []string{"SET", "k", strings.Repeat("x", smallAppendBytes)}}}
	batch := func(sequence uint64) fsm.Proposal {
		return fsm.Propose(&fsm.Batch{ID: fsm.BatchID{Incarnation: 1, Sequence: sequence}, Commands: set})
	}
	var r repeats
	if !r.admit(batch(1)) || !r.admit(batch(2)) {
		t.Error("a new batch with the same commands is turned away")
	}
	if r.admit(batch(1)) || r.admit(batch(2)) {
		t.Error("a repeat is appended")
	}
	if tick := fsm.Propose(fsm.Tick{}); !r.admit(tick) || !r.admit(fsm.Propose(fsm.Tick{})) {
		t.Error("ticks are all alike, and each must be appended")
	}
}
