package fault

import (
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
)

// Plant is a bug to build into the node, and where it should show.
type Plant struct {
	Name    string
	Patches []rig.Patch
	// Faults and Workloads narrow the rounds, so that it shows soon.
	Faults, Workloads []string
	// Duration shortens the rounds, if one checker would end each before another could object.
	Duration time.Duration
	// DefaultTimeout and Shards are as for a Round.
	DefaultTimeout bool
	Shards         int
	// Checkers must each object to it.
	Checkers []string
	// NeedsSimulation is set if real processes cannot show it.
	NeedsSimulation bool
}

// Plants are the bugs that can be planted.
var Plants = []Plant{
	{
		Name:    "unconfirmed-reads",
		Patches: []rig.Patch{{File: "cluster/leader/progress.go", Old: "count := p.missing(before, except)", New: "count := 0"}},
		Faults:  []string{"late-answers", "pause"}, Workloads: []string{"registers"}, Checkers: []string{"registers"},
	},
	{
		Name:    "no-dedup",
		Patches: []rig.Patch{{File: "fsm/machine.go", Old: " && !member.HasPassed(batch.ID)", New: ""}},
		Faults:  []string{"delay", "cut", "kill"}, Workloads: []string{"counters", "queue"}, Checkers: []string{"counters", "queue"},
	},
	{
		Name:    "no-sync",
		Patches: []rig.Patch{{File: "cluster/storage/wal/sector.go", Old: "w.segment.SyncData()", New: "nil"}},
		Faults:  []string{"power-all"}, Workloads: []string{"hashes"}, Checkers: []string{"exits", "hashes"}, Duration: 2 * time.Second,
	},
	{
		Name: "wall-clock-deadlines",
		Patches: []rig.Patch{{
			File: "cluster/leader/leadership.go", Old: "now: now, random:",
			New: "now: func() logical.Time { return now().Add(time.Until(config.WallClock()).Milliseconds()) }, random:",
		}},
		Faults: []string{"clock"}, Workloads: []string{"deadlines"}, Checkers: []string{"early"},
	},
	{
		Name:    "tokens-not-in-snapshots",
		Patches: []rig.Patch{{File: "fsm/lock/snapshot.go", Old: "e.Int(int64(s.lastToken))", New: "e.Int(0)"}},
		Faults:  []string{"snapshot", "restart", "kill-all"}, Workloads: []string{"leases"}, Checkers: []string{"tokens"},
	},
	{
		Name:    "arrivals-not-restored",
		Patches: []rig.Patch{{File: "fsm/lock/snapshot.go", Old: "Token(d.Int()), d.Uint()", New: "Token(d.Int()), d.Uint()+1"}},
		Faults:  []string{"snapshot", "restart"}, Workloads: []string{"digests", "counters"}, Checkers: []string{"digests"},
	},
	{
		Name:    "fast-clock",
		Patches: []rig.Patch{{File: "cluster/clock/clock.go", Old: "r.Age().Milliseconds()", New: "3 * r.Age().Milliseconds()"}},
		Faults:  []string{"cut"}, Workloads: []string{"leases", "recipe"}, Checkers: []string{"exclusion", "recipe"},
	},
	{
		Name: "uncommitted-expiry",
		Patches: []rig.Patch{
			{File: "internal/logical/logical.go", Old: "i.Premature = true", New: ""},
			{File: "cluster/leader/leadership.go", Old: "l.timekeeper.runTicks(ctx)", New: ""},
		},
		Faults: []string{"restart-all"}, Workloads: []string{"deadlines"}, Checkers: []string{"revived"},
	},
	{
		Name:    "keys-outlive-lease",
		Patches: []rig.Patch{{File: "fsm/state/settle.go", Old: "if e.Grant.HasKeys {", New: "if e.Grant.HasKeys && e.Kind != lock.Expired {"}},
		Faults:  []string{"cut"}, Workloads: []string{"attached"}, Checkers: []string{"attached"},
	},
	{
		Name:    "blind-lock-watch",
		Patches: []rig.Patch{{File: "fsm/command/connection/transaction.go", Old: "!holds || !areHeld(c, guards)", New: "!holds || !areHeld(c, guards[:0])"}},
		Faults:  []string{"cut"}, Workloads: []string{"attached"}, Checkers: []string{"attached"},
	},
	{
		Name:    "feeds-miss-expiry",
		Patches: []rig.Patch{{File: "fsm/keyspace/feed_entries.go", Old: "if len(s.feeds) == 0 {", New: "if len(s.feeds) == 0 || event == Expired {"}},
		Faults:  []string{"cut"}, Workloads: []string{"feeds"}, Checkers: []string{"feeds"},
	},
	{
		Name:    "no-fencing",
		Patches: []rig.Patch{{File: "fsm/command/locks/guard.go", Old: "!c.State.Locks.Use(", New: "false && !c.State.Locks.Use("}},
		Faults:  []string{"cut"}, Workloads: []string{"leases"}, Checkers: []string{"fencing"},
	},
	{
		Name:    "blind-watch",
		Patches: []rig.Patch{{File: "fsm/keyspace/watch.go", Old: "watched.Value.changes + 1", New: "watched.Value.changes"}},
		Faults:  []string{"cut"}, Workloads: []string{"transfers"}, Checkers: []string{"transfers"},
	},
	{
		Name:    "slow-redial",
		Patches: []rig.Patch{{File: "cluster/peer/link.go", Old: `m.Logger.Info("disconnected from`, New: `time.Sleep(9 * time.Second); m.Logger.Info("disconnected from`}},
		Faults:  []string{"cut"}, Workloads: []string{"counters"}, Checkers: []string{"recovery"},
	},
	{
		Name: "stale-backups",
		Patches: []rig.Patch{
			{File: "server/admin/backup.go", Old: "c.catchUp(); err != nil", New: "error(nil); err != nil"},
			// Checking the user's rights brings the node up to date as well.
			{File: "server/auth/login.go", Old: "if needsLatest &&", New: "if false && needsLatest &&"},
		},
		Faults: []string{"backup"}, Workloads: []string{"backups"}, Checkers: []string{"backups"},
	},
	{
		Name: "master-follows-leader",
		Patches: []rig.Patch{{
			File: "cluster/master/appoint.go", Old: "s.hasStopped(ctx, master)", New: "(!s.isThisRun(master) || s.hasStopped(ctx, master))",
		}},
		Faults: []string{"transfer"}, Workloads: []string{"stock-sentinel"}, DefaultTimeout: true, Checkers: []string{"stock-sentinel"},
	},
	{
		Name:    "five-second-timeout",
		Patches: []rig.Patch{{File: "cluster/contact/contact.go", Old: "2500 * time.Millisecond", New: "5 * time.Second"}},
		Faults:  []string{"partition"}, Workloads: []string{"stock-plain"}, DefaultTimeout: true, Checkers: []string{"stock-plain"},
	},
	{
		Name:    "renewal-passes-release",
		Patches: []rig.Patch{{File: "fsm/forecast.go", Old: "f.doubt(args[1], args[2])", New: ""}},
		Faults:  []string{"slow-command"}, Workloads: []string{"locks"}, Checkers: []string{"locks"}, NeedsSimulation: true,
	},
	{
		Name:    "renewal-passes-script",
		Patches: []rig.Patch{{File: "fsm/command/scripting/host.go", Old: "h.call.AwaitFence()", New: ""}},
		Faults:  []string{"slow-command"}, Workloads: []string{"locks"}, Checkers: []string{"locks"}, NeedsSimulation: true,
	},
	{
		// Raft is left to refuse a candidate that its own configuration lacks.
		Name:      "stale-configuration",
		Patches:   []rig.Patch{{File: "cluster/raftx/votes.go", Old: "header.ID = []byte(known[i].ID)", New: ""}},
		Workloads: []string{"counters"}, Checkers: []string{"recovery"}, NeedsSimulation: true,
	},
	{
		// Raft's own transfer is used, to any follower that is up.
		Name: "stuck-transfer",
		Patches: []rig.Patch{
			{
				File: "cluster/raftx/handover.go", Old: "l.paused.Store(true)",
				New: "return await(l.raft.ctx, l.raft.raft.LeadershipTransferToServer(raft.ServerID(successor), raft.ServerAddress(successor)))",
			},
			{File: "cluster/leader/transfer.go", Old: "if reached < index || !isJudged {", New: "if false && !isJudged {"},
		},
		Workloads: []string{"counters"}, Checkers: []string{"recovery"}, NeedsSimulation: true,
	},
	{
		// A vote's term and candidate are stored by two writes.
		Name: "half-written-vote",
		Patches: []rig.Patch{
			{File: "cluster/storage/stable.go", Old: "switch string(key) {", New: `switch "" {`},
			{File: "cluster/storage/stable.go", Old: "if string(key) == voteCandidateKey {", New: "if false {"},
		},
		Workloads: []string{"counters"}, Checkers: []string{"votes"}, NeedsSimulation: true,
	},
	{
		Name: "thaw-on-a-timer",
		Patches: []rig.Patch{{
			File: "cluster/shards/mover.go", Old: "err = a.send(ctx, &target, s)",
			New: `if err = a.send(ctx, &target, s); err != nil && sched.Sleep(ctx, time.Second) {
				err = a.do(shards.Settle, fmt.Sprint(s.Moves), fmt.Sprint(shard.Aborted), "the target is slow")
			}`,
		}},
		Shards: 3, Faults: []string{"crash-in-move", "cut-in-move"}, Workloads: []string{"counters"}, Checkers: []string{"owners"}, NeedsSimulation: true,
	},
	{
		Name:    "reads-of-any-slot",
		Patches: []rig.Patch{{File: "fsm/command/permission.go", Old: "if c.State.Shards != nil {", New: "if c.State.Shards != nil && c.Spec.Has(Write) {"}},
		Shards:  3, Faults: []string{"shards-apart"}, Workloads: []string{"registers"}, Checkers: []string{"registers"}, NeedsSimulation: true,
	},
	{
		Name:    "tokens-not-raised",
		Patches: []rig.Patch{{File: "fsm/lock/slots.go", Old: "t.lastToken = max(t.lastToken, arrived.lastToken)", New: ""}},
		Shards:  3, Faults: []string{"shards-apart"}, Workloads: []string{"locks"}, Checkers: []string{"locks"}, NeedsSimulation: true,
	},
}
