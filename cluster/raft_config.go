package cluster

import (
	"math"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// commitTimeout is when a follower that gets no commit notices learns of a
// commit. It is also how often an idle leader sends an empty append.
const commitTimeout = 200 * time.Millisecond

const maxAppendEntries = 2 * maxUncommitted

func (n *Node) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(n.config.ID)
	config.Logger = n.raftLogger()
	config.HeartbeatTimeout = n.config.ElectionTimeout
	config.LeaderLeaseTimeout = n.config.ElectionTimeout
	config.ElectionTimeout = n.config.ElectionTimeout + time.Nanosecond // see checkOnLeader
	config.CommitTimeout = commitTimeout
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.MaxAppendEntries = maxAppendEntries
	config.SnapshotThreshold = math.MaxUint64 // the compactor decides
	config.NoLegacyTelemetry = true
	return config
}

// tune changes Raft's settings while it runs.
func (c *core) tune(change func(*raft.ReloadableConfig)) {
	c.tuning.Lock()
	defer c.tuning.Unlock()
	config := c.ReloadableConfig()
	change(&config)
	if err := c.ReloadConfig(config); err != nil {
		panic(err) // only for settings that are invalid, and these are fixed
	}
}

// checkOnLeader has a follower look now at how long its leader has been silent.
// Raft looks only at random intervals of one to two timeouts, and an election
// needs a majority to have looked, which nearly doubles the usual pause. Its one
// way to be made to look is a heartbeat timeout that has just become shorter.
func (c *core) checkOnLeader() {
	c.tune(func(config *raft.ReloadableConfig) { config.HeartbeatTimeout += time.Nanosecond })
	c.tune(func(config *raft.ReloadableConfig) { config.HeartbeatTimeout -= time.Nanosecond })
}

// routine is what Raft logs several times a second while a peer is down or
// catching up. The links report the former, once.
var routine = []string{
	"failed to heartbeat to",
	"failed to appendEntries to",
	"failed to make requestVote RPC",
	"failed to contact",
	"failed to get previous log",
	"appendEntries rejected, sending older logs",
	"Election timeout reached, restarting election",
	"pre-vote campaign failed, waiting for election timeout",
	"rejecting pre-vote request since we have a leader",
	"failed to get log",
}

// quietLogger demotes Raft's routine complaints to the debug level.
type quietLogger struct{ hclog.Logger }

func (n *Node) raftLogger() hclog.Logger { return quietLogger{n.config.Logger.Named("raft")} }

func (l quietLogger) Warn(message string, args ...any) { l.log(hclog.Warn, message, args) }

func (l quietLogger) Error(message string, args ...any) { l.log(hclog.Error, message, args) }

func (l quietLogger) log(level hclog.Level, message string, args []any) {
	if slices.Contains(routine, message) {
		level = hclog.Debug
	}
	l.Log(level, message, args...)
}
