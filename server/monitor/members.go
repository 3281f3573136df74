package monitor

import (
	"slices"

	"github.com/latchkey-kv/latchkey/cluster"
)

type member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	// Role is empty for a voter while this node knows no leader.
	Role string `json:"role"`
	// Connected means that this node has a connection to it.
	Connected bool `json:"connected"`
	// Answering means that the leader hears from it. It and Lag are nil if they are not known.
	Answering *bool   `json:"answering"`
	Lag       *uint64 `json:"lag"`
}

// members joins this node's view with the leader's, which must have been asked for after own, or be empty.
func (m *monitor) members(own cluster.Status, followers []cluster.Follower) []member {
	all := []member{}
	for _, known := range own.Members {
		shown := member{ID: known.ID, Address: known.ClientAddress, Role: roleOf(known, own.LeaderID), Connected: m.Node.Reaches(known.ID)}
		if i := slices.IndexFunc(followers, func(f cluster.Follower) bool { return f.ID == known.ID }); i >= 0 {
			shown.Answering = &followers[i].Answering
			if hasKnownLag(followers[i], own) {
				shown.Lag = &followers[i].Lag
			}
		}
		all = append(all, shown)
	}
	return all
}

func roleOf(m cluster.Member, leaderID string) string {
	switch {
	case m.ID == leaderID:
		return "leader"
	case !m.Voter:
		return "non-voter"
	case leaderID == "":
		return ""
	}
	return "follower"
}

// hasKnownLag is false for a member that the leader has not reached since its election. The
// leader counts the whole log against such a one, whatever it really has.
func hasKnownLag(f cluster.Follower, own cluster.Status) bool {
	return f.Answering || f.Lag < own.AppliedIndex
}
