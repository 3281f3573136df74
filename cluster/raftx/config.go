package raftx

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

func (c Config) settings(logger hclog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(c.ID)
	config.Logger = logger
	config.HeartbeatTimeout = c.ElectionTimeout
	config.LeaderLeaseTimeout = c.ElectionTimeout
	config.ElectionTimeout = c.ElectionTimeout + time.Nanosecond // see CheckOnLeader
	config.CommitTimeout = commitTimeout
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.MaxAppendEntries = maxAppendEntries
	config.SnapshotThreshold = math.MaxUint64 // the compactor decides
	config.NoLegacyTelemetry = true
	return config
}

// tune changes Raft's settings while it runs.
func (r *Raft) tune(change func(*raft.ReloadableConfig)) {
	r.tuning.Lock()
	defer r.tuning.Unlock()
	config := r.raft.ReloadableConfig()
	change(&config)
	if err := r.raft.ReloadConfig(config); err != nil {
		panic(err) // only for settings that are invalid, and these are fixed
	}
}

// CheckOnLeader has a follower look now at how long its leader has been silent.
// Raft looks only at random intervals of one to two timeouts, and an election
// needs a majority to have looked, which nearly doubles the usual pause. Its one
// way to be made to look is a heartbeat timeout that has just become shorter.
//
// A node that has not had a leader since it started keeps Raft's intervals, unless it is alone.
func (r *Raft) CheckOnLeader(hasHadLeader, isAlone bool) {
	heardAt := r.raft.LastContact() // zero if the leader's first probe has come before its first heartbeat
	isSilent := hasHadLeader && !heardAt.IsZero() && time.Since(heardAt) > r.config.ElectionTimeout
	if r.raft.State() != raft.Follower || (!isSilent && !isAlone) {
		return
	}
	r.tune(func(config *raft.ReloadableConfig) { config.HeartbeatTimeout += time.Nanosecond })
	r.tune(func(config *raft.ReloadableConfig) { config.HeartbeatTimeout -= time.Nanosecond })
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

func (l quietLogger) Warn(message string, args ...any) { l.log(hclog.Warn, message, args) }

func (l quietLogger) Error(message string, args ...any) { l.log(hclog.Error, message, args) }

func (l quietLogger) log(level hclog.Level, message string, args []any) {
	if slices.Contains(routine, message) {
		level = hclog.Debug
	}
	l.Log(level, message, args...)
}
