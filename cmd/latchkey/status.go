package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

type statusCommand struct{ jsonFlag }

func (*statusCommand) Help() string {
	return `LAG is how many committed entries a node has yet to apply. LEVEL is the generation of behaviour
that it follows, and MAX-LEVEL the highest that its release and its --max-level allow. The level
rises to the lowest MAX-LEVEL once all the members are up. DISK-FREE is the room left for a node's
data directory. Exits 0 if a majority confirms a read, even with some members down, and 1 if not.`
}

type clusterStatus struct {
	ClusterID string         `json:"cluster_id"`
	Majority  bool           `json:"majority"`
	Members   []memberStatus `json:"members"`
}

type memberStatus struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Peer    string `json:"peer"`
	Voter   bool   `json:"voter"`
	// MaxLevel is what the member has last announced.
	MaxLevel int64 `json:"max_level,omitempty"`
	// Role is the node's own word, or "unreachable" with an Error.
	Role  string `json:"role"`
	Error string `json:"error,omitempty"`
	*progress
}

type progress struct {
	Term    int64  `json:"term"`
	Applied int64  `json:"applied_index"`
	Lag     int64  `json:"lag"`
	Version string `json:"version"`
	Level   int64  `json:"level"`
	// DiskFreeBytes is nil if the node does not say.
	DiskFreeBytes *int64 `json:"disk_free_bytes,omitempty"`
	diskFree      string
}

func (s *statusCommand) Run(ctx context.Context, g *globals) error {
	members, err := g.survey(ctx)
	if err != nil {
		return exitError{1, err}
	}
	status := describe(members)
	status.Majority = hasMajority(ctx, members, min(g.Timeout, surveyPatience))
	if s.JSON {
		err = printJSON(status)
	} else {
		err = status.print()
	}
	if slices.ContainsFunc(members, func(m member) bool { return m.err == nil && m.isBusy() }) {
		fmt.Fprintln(os.Stderr, "latchkey: a slow command is being applied, and others wait for it: SLOWLOG GET will show it once it has ended")
	}
	if err == nil && !status.Majority {
		err = errors.New("the cluster has no majority: no node could confirm a read")
	}
	return err
}

func describe(members []member) clusterStatus {
	status := clusterStatus{Members: []memberStatus{}}
	var committed int64
	for _, m := range members {
		committed = max(committed, m.number("raft_commit_index"))
		status.ClusterID = cmp.Or(status.ClusterID, m.clusterID())
	}
	for _, m := range members {
		row := memberStatus{ID: m.id, Address: cmp.Or(m.address, m.endpoint.Addr), Peer: m.peer, Voter: m.voter, MaxLevel: m.maxLevel, Role: m.info["raft_role"]}
		if applied := m.number("raft_applied_index"); m.err == nil {
			row.progress = &progress{
				Term: m.number("raft_term"), Applied: applied, Lag: committed - applied,
				Version: m.info["latchkey_version"], Level: m.number("raft_level"), diskFree: m.info["disk_free_bytes_human"],
			}
			if row.diskFree != "" {
				row.DiskFreeBytes = new(m.number("disk_free_bytes"))
			}
		} else {
			row.Role, row.Error = "unreachable", m.err.Error()
		}
		status.Members = append(status.Members, row)
	}
	return status
}

// hasMajority asks for a confirmed read. Counting answers would not do: nodes
// that all answer from here may be cut off from one another.
func hasMajority(ctx context.Context, members []member, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	confirmed := make(chan bool, len(members))
	for _, m := range members {
		go func() { confirmed <- m.err == nil && (m.isBusy() || m.confirmsRead(ctx)) }()
	}
	for range members {
		if <-confirmed {
			return true
		}
	}
	return false
}

// isBusy is said by a node that has a leader, though its reads wait for a slow command.
func (n *node) isBusy() bool { return n.info["raft_busy"] == "1" }

// confirmsRead needs no right to the command that it sends: a node says NOPERM only
// once a confirmed read has shown that it has the latest users.
func (n *node) confirmsRead(ctx context.Context) bool {
	err := n.redis.Do(ctx, "LOCK.CHECK", "status", 0).Err()
	return err == nil || redis.HasErrorPrefix(err, "NOPERM")
}

func (s clusterStatus) print() error {
	rows := [][]string{{"ID", "ADDRESS", "ROLE", "VOTER", "TERM", "APPLIED", "LAG", "VERSION", "LEVEL", "MAX-LEVEL", "DISK-FREE"}}
	for _, m := range s.Members {
		row := []string{m.ID, m.Address, m.Role, "no", "", "", "", "", "", "", ""}
		if m.Voter {
			row[3] = "yes"
		}
		if p := m.progress; p != nil {
			copy(row[4:], []string{fmt.Sprint(p.Term), fmt.Sprint(p.Applied), fmt.Sprint(p.Lag), p.Version, fmt.Sprint(p.Level), fmt.Sprint(m.MaxLevel), p.diskFree})
		}
		rows = append(rows, row)
	}
	err := printTable(rows)
	for _, m := range s.Members {
		if m.Error != "" {
			warn("%s: %s", m.ID, m.Error)
		}
	}
	return err
}
