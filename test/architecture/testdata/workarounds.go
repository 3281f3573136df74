package sample // want: describes a workaround for Raft: that belongs in cluster/raftx

import "github.com/hashicorp/raft"

const candidateKey = "LastVoteCand" // want: knows where Raft keeps its vote: only cluster/storage/vote.go may

func stored(entry *raft.Log) []byte { return entry.Data }

// madeUp works round Raft's belief in an entry that it has erased.
func madeUp() raft.Log {
	return raft.Log{Type: raft.LogNoop} // want: uses more of hashicorp/raft than it takes to store and to carry its data: that belongs in cluster/raftx
}

var running *raft.Raft // want: uses more of hashicorp/raft than it takes to store and to carry its data: that belongs in cluster/raftx
