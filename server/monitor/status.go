package monitor

import (
	"encoding/json"
	"net/http"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/acl"
)

// status is all that the page shows. The scripts in page/ have the same types.
type status struct {
	Node    string `json:"node"`
	Version string `json:"version"`
	Level   int    `json:"level"`
	Term    uint64 `json:"term"`
	Applied uint64 `json:"applied"`
	Clients int    `json:"clients"`
	// Problem is empty if the node is serving. If not, Locks is nil.
	Problem  string   `json:"problem"`
	Members  []member `json:"members"`
	Capacity capacity `json:"capacity"`
	Traffic  []sample `json:"traffic"`
	// Shards is nil unless the cluster is a shard, and the visitor has logged in.
	Shards *shards `json:"shards,omitempty"`
	// History is nil unless there is a search.
	History *history  `json:"history"`
	Locks   *lockList `json:"locks"`
}

// serveStatus tells a visitor whose password cannot be checked why that is, and no more than /metrics would.
func (m *monitor) serveStatus(w http.ResponseWriter, r *http.Request) {
	caughtUp := m.catchUp()
	user, refused := m.logIn(r, "info", caughtUp)
	switch {
	case refused == nil:
		writeJSON(w, http.StatusOK, m.fullStatus(user, parseQuery(r.FormValue("search")), caughtUp))
	case refused.code == http.StatusServiceUnavailable:
		writeJSON(w, refused.code, m.publicStatus(caughtUp))
	default:
		refused.write(w)
	}
}

func (m *monitor) publicStatus(problem error) status {
	own := m.Node.Status()
	s := m.statusOf(own)
	s.Problem = problem.Error()
	for _, known := range own.Members {
		s.Members = append(s.Members, member{ID: known.ID, Connected: m.Node.Reaches(known.ID)})
	}
	return s
}

func (m *monitor) fullStatus(user *acl.User, q query, caughtUp error) status {
	own := m.Node.Status()
	s := m.statusOf(own)
	s.Shards = shardsOf(m.Node.Figures().Shards)
	if caughtUp != nil {
		s.Problem, s.Members = caughtUp.Error(), m.members(own, nil)
		return s
	}
	s.Members = m.members(own, m.Node.AskLeader())
	s.Locks = m.locks(user, q)
	if q != (query{}) {
		s.History = m.history(user, q)
	}
	return s
}

func (m *monitor) statusOf(own cluster.Status) status {
	clients, _ := m.Server.Clients()
	return status{
		Node: own.NodeID, Version: m.Version, Level: int(own.Level), Term: own.Term, Applied: own.AppliedIndex, Clients: clients,
		Members: []member{}, Capacity: m.capacity(), Traffic: m.traffic.recent(),
	}
}

func writeJSON(w http.ResponseWriter, code int, s status) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(s) // it fails only if the client has gone
}
