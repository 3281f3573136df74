package sim

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/test/fault"
)

// checkVote looks at the vote that a crash has left, as Raft will read it. Its candidate must
// have stood in its term.
//
// Raft grants what looks like a repeated request with no check of the candidate's log, so a
// vote that was never cast can elect a node that lacks committed entries. Pre-votes make that
// last step so rare that the clients' checkers would hardly ever see it.
func (m *machine) checkVote() {
	term, candidate := m.storedVote()
	id, _, _ := strings.Cut(candidate, "@")
	i := slices.IndexFunc(m.simulation.nodes, func(node *fault.Node) bool { return node.ID == id })
	if i >= 0 && !hasStood(m.simulation.nodes[i].Log(), term) {
		m.simulation.Violated("votes", "after a crash, %s has a vote in term %d for %s, which never stood in that term", m.node.ID, term, id)
	}
}

func hasStood(log string, term uint64) bool {
	ending := fmt.Sprintf(" term=%d\n", term)
	for line := range strings.Lines(log) {
		if strings.HasSuffix(line, ending) && strings.Contains(line, "entering candidate state") {
			return true
		}
	}
	return false
}

// storedVote reads a copy of the disk. It finds no vote in a directory that cannot be opened,
// which the node will report.
func (m *machine) storedVote() (term uint64, candidate string) {
	var reading sync.WaitGroup
	reading.Go(func() {
		dir, err := storage.Open(m.disk.Clone().Mount(), dataDir, m.node.ID, "")
		if err != nil || dir.Identity.IsBlank() {
			return
		}
		stores, err := dir.Stores(hclog.NewNullLogger(), func(error) { runtime.Goexit() })
		if err != nil {
			return
		}
		defer stores.Close()
		// The only error is that there has been no vote.
		term, _ = stores.Stable.GetUint64([]byte("LastVoteTerm"))
		stored, _ := stores.Stable.Get([]byte("LastVoteCand"))
		candidate = string(stored)
	})
	reading.Wait()
	return term, candidate
}
