package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

type statusCommand struct{ jsonFlag }

func (*statusCommand) Help() string {
	return `LAG is how many committed entries a node has yet to apply. LEVEL is the generation of behaviour
that it follows, and MAX-LEVEL the highest that its release and its --max-level allow. The level
rises to the lowest MAX-LEVEL once all the members are up. KEYS is the size of the keys, and
the size past which writes get OOM. MEMORY is what the process uses, and its --memory-limit.
DISK-FREE is the room left for a node's data directory.

What is wrong is said on standard error, or in "problems" with --json. Exits 0 if a majority
confirms a read, even with some members down or the memory full, and 1 if not. With shards it
shows them all, and each needs a majority.`
}

type clusterStatus struct {
	ClusterID string         `json:"cluster_id"`
	Majority  bool           `json:"majority"`
	Problems  []string       `json:"problems"`
	Members   []memberStatus `json:"members"`
}

type memberStatus struct {
	shardColumn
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
	// A size is nil if the node does not say, as one of an earlier release may not.
	KeyBytes         *int64 `json:"key_bytes,omitempty"`
	MaxMemoryBytes   *int64 `json:"maxmemory_bytes,omitempty"`
	ResidentBytes    *int64 `json:"resident_bytes,omitempty"`
	MemoryLimitBytes *int64 `json:"memory_limit_bytes,omitempty"`
	DiskFreeBytes    *int64 `json:"disk_free_bytes,omitempty"`
	DiskTotalBytes   *int64 `json:"disk_total_bytes,omitempty"`
}

func (s *statusCommand) Run(ctx context.Context, g *globals) error {
	groups, err := g.surveyShards(ctx)
	if err != nil {
		return exitError{1, err}
	}
	parts, _ := onEach(groups, func(gr group) (clusterStatus, error) { return gr.status(ctx, min(g.Timeout, surveyPatience)), nil })
	status, refusing := parts[0], "writes and reads are being refused: the cluster"
	if groups[0].shard != "" {
		status, refusing = joinShards(groups, parts), "some slots' writes and reads are being refused: a shard"
	}
	if s.JSON {
		err = printJSON(status)
	} else {
		err = status.print()
	}
	if err == nil && !status.Majority {
		err = fmt.Errorf("%s has no majority that can serve", refusing)
	}
	return err
}

func (gr group) status(ctx context.Context, patience time.Duration) clusterStatus {
	status := describe(gr.members)
	status.Majority = hasMajority(ctx, gr.members, patience)
	status.Problems = problems(gr.members, status.Majority)
	return status
}

// joinShards leaves out the cluster's ID, since each shard has its own.
func joinShards(groups []group, parts []clusterStatus) clusterStatus {
	whole := clusterStatus{Majority: true, Problems: []string{}}
	for i, part := range parts {
		for _, m := range part.Members {
			m.Shard = groups[i].shard
			whole.Members = append(whole.Members, m)
		}
		if !part.Majority {
			whole.Majority = false
			part.Problems = append(part.Problems, "it has no majority that can serve, so its slots are unavailable")
		}
		for _, problem := range part.Problems {
			whole.Problems = append(whole.Problems, groups[i].about(problem))
		}
	}
	return whole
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
				Version: m.info["latchkey_version"], Level: m.number("raft_level"),
				KeyBytes: m.reported("used_memory_dataset"), MaxMemoryBytes: m.reported("maxmemory_effective"),
				ResidentBytes: m.reported("used_memory_rss"), MemoryLimitBytes: m.reported("memory_limit"),
				DiskFreeBytes: m.reported("disk_free_bytes"), DiskTotalBytes: m.reported("disk_total_bytes"),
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
// once a confirmed read has shown that it has the latest users. The same goes for MOVED.
func (n *node) confirmsRead(ctx context.Context) bool {
	err := n.redis.Do(ctx, "LOCK.CHECK", "status", 0).Err()
	return err == nil || redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "MOVED")
}

func (s clusterStatus) print() error {
	rows := [][]string{{"ID", "ADDRESS", "ROLE", "VOTER", "TERM", "APPLIED", "LAG", "VERSION", "LEVEL", "MAX-LEVEL", "KEYS", "MEMORY", "DISK-FREE"}}
	for _, m := range s.Members {
		row := []string{m.ID, m.Address, m.Role, "no", "", "", "", "", "", "", "", "", ""}
		if m.Voter {
			row[3] = "yes"
		}
		if p := m.progress; p != nil {
			copy(row[4:], []string{
				fmt.Sprint(p.Term), fmt.Sprint(p.Applied), fmt.Sprint(p.Lag), p.Version, fmt.Sprint(p.Level), fmt.Sprint(m.MaxLevel),
				usageCell(p.KeyBytes, p.MaxMemoryBytes), usageCell(p.ResidentBytes, p.MemoryLimitBytes), usageCell(p.DiskFreeBytes, nil),
			})
		}
		rows = append(rows, row)
	}
	err := printByShard(rows, s.Members)
	for _, problem := range s.Problems {
		warn("%s", problem)
	}
	return err
}

// usageCell shows a size, and its limit if it has one.
func usageCell(bytes, limit *int64) string {
	switch {
	case bytes == nil:
		return ""
	case limit == nil || *limit == 0:
		return shortSize(*bytes)
	}
	return shortSize(*bytes) + "/" + shortSize(*limit)
}

// shortSize prints bytes as df -h does, in powers of 1024.
func shortSize(bytes int64) string {
	short, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGTPE" {
		if scaled /= 1024; scaled >= 10 {
			short = fmt.Sprintf("%.0f%c", scaled, unit)
		} else if scaled >= 1 {
			short = fmt.Sprintf("%.1f%c", scaled, unit)
		}
	}
	return short
}
