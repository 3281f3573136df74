package monitor

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// The page shows only so much, since the replica is locked while it is gathered.
const (
	shownLocks  = 100
	shownClaims = 10
)

// status is all that the page shows. page/status.js has the same types.
type status struct {
	Node    string `json:"node"`
	Version string `json:"version"`
	Term    uint64 `json:"term"`
	Applied uint64 `json:"applied"`
	Clients int    `json:"clients"`
	// Problem is empty if the node is serving. If not, there are no locks.
	Problem    string       `json:"problem"`
	Members    []member     `json:"members"`
	Throughput []float64    `json:"throughput"`
	LocksHeld  int          `json:"locksHeld"`
	Locks      []lockStatus `json:"locks"`
}

type member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Role    string `json:"role"`
	// Answering and Lag are nil if there is no leader to tell.
	Answering *bool   `json:"answering"`
	Lag       *uint64 `json:"lag"`
}

type lockStatus struct {
	Name    string  `json:"name"`
	Mode    string  `json:"mode"`
	Holders []claim `json:"holders"`
	Waiters []claim `json:"waiters"`
	// HolderCount and WaiterCount include those that are not shown.
	HolderCount int `json:"holderCount"`
	WaiterCount int `json:"waiterCount"`
}

type claim struct {
	Owner      string `json:"owner"`
	Note       string `json:"note"`
	Token      int64  `json:"token,string"`
	AgeMillis  int64  `json:"ageMillis"`
	LeftMillis int64  `json:"leftMillis"`
}

func (m *monitor) serveStatus(w http.ResponseWriter, r *http.Request) {
	caughtUp := m.catchUp()
	user := m.admit(w, r, "info", caughtUp)
	if user == nil {
		return
	}
	own := m.Node.Status()
	s := status{
		Node: own.NodeID, Version: m.Version, Term: own.Term, Applied: own.AppliedIndex,
		Throughput: m.throughput.recent(), Locks: []lockStatus{},
	}
	s.Clients, _ = m.Server.Clients()
	if caughtUp != nil {
		s.Problem, s.Members = caughtUp.Error(), members(own, nil)
	} else {
		s.Members = members(own, m.Node.AskLeader())
		maySee := func(name string) bool { return m.Server.Permits(user, "lock.info", name) }
		m.Node.Inspect(func(machine *fsm.Machine, now logical.Time) { s.addLocks(machine.State().Locks, now, maySee) })
	}
	slices.SortFunc(s.Locks, func(a, b lockStatus) int { return cmp.Or(b.WaiterCount-a.WaiterCount, cmp.Compare(a.Name, b.Name)) })
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(s) // it fails only if the client has gone
}

func members(own cluster.Status, followers []cluster.Follower) []member {
	all := []member{}
	for _, m := range own.Members {
		shown := member{ID: m.ID, Address: m.ClientAddress, Role: "follower"}
		if !m.Voter {
			shown.Role = "non-voter"
		}
		if m.ID == own.LeaderID {
			shown.Role = "leader"
		}
		if i := slices.IndexFunc(followers, func(f cluster.Follower) bool { return f.ID == m.ID }); i >= 0 {
			shown.Answering, shown.Lag = &followers[i].Answering, &followers[i].Lag
		}
		all = append(all, shown)
	}
	return all
}

// addLocks adds the locks in the first page of the table, if the user may see them.
func (s *status) addLocks(table *lock.Table, now logical.Time, maySee func(name string) bool) {
	at := &logical.Instant{Now: now, Committed: now}
	shown := func(claims []*lock.Claim) []claim {
		first := []claim{}
		for _, c := range claims[:min(len(claims), shownClaims)] {
			first = append(first, claim{c.Owner, c.Note, int64(c.Token), int64(now - c.Since), int64(c.Deadline - now)})
		}
		return first
	}
	s.LocksHeld = table.Held()
	table.Scan(0, shownLocks, at, func(name string) {
		if holders, waiters := table.Claims(name, at); len(holders)+len(waiters) > 0 && maySee(name) {
			mode := slices.Concat(holders, waiters)[0].Mode.String()
			s.Locks = append(s.Locks, lockStatus{name, mode, shown(holders), shown(waiters), len(holders), len(waiters)})
		}
	})
}
