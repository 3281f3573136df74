package leader

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
)

func TestALargeBatchIsAppendedOnceInATerm(t *testing.T) {
	set := []fsm.Command{{Args: []string{"SET", "k", strings.Repeat("x", largeProposalBytes)}}}
	batch := func(sequence uint64) fsm.Proposal {
		return fsm.Propose(&fsm.Batch{ID: fsm.BatchID{Incarnation: 1, Sequence: sequence}, Commands: set})
	}
	var a appender
	if !a.noteIfNew(batch(1)) || !a.noteIfNew(batch(2)) {
		t.Error("a new batch with the same commands is turned away")
	}
	if a.noteIfNew(batch(1)) || a.noteIfNew(batch(2)) {
		t.Error("a repeat is appended")
	}
	if tick := fsm.Propose(fsm.Tick{}); !a.noteIfNew(tick) || !a.noteIfNew(fsm.Propose(fsm.Tick{})) {
		t.Error("ticks are all alike, and each must be appended")
	}
}
