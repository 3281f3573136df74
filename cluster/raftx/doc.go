// Package raftx runs hashicorp/raft, and is the only face that the node sees of it. It
// holds every workaround for that library, each in a file with its reason:
//
//	appends.go    entries go to followers ahead of the leader's sync, or gathered
//	applier.go    Raft stops committing while an entry is slow to apply
//	committed.go  Raft would erase committed entries if a leader told it to
//	compactor.go  snapshots are due by bytes, and must not cross an install
//	config.go     Raft is slow to notice a silent leader, and logs too much
//	failover.go   Raft waits for a leader that is known to be dead, and splits votes
//	handover.go   Raft's own transfer can refuse writes for good
//	inbound.go    heartbeats must not wait for the disk, or installs erase what was acknowledged
//	log.go        Raft bounds its queues by count, not by size, and believes in entries that it has erased
//	namesake.go   Raft takes a node that is catching up for a removed voter of the same name
//	notices.go    followers learn of commits late
//	transport.go  Raft backs off for seconds, and a follower can commit what it has not matched
//	votes.go      Raft refuses a vote by a stale configuration
//	withhold.go   a node without a vote can come to block elections
//
// Package storage has one more: it makes Raft's two writes of a vote into one.
package raftx
