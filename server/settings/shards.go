package settings

import (
	"github.com/latchkey-kv/latchkey/fsm/shard"
)

// shards is the replica's shard.State, and a channel that is closed unless its last move is under way.
type shards struct {
	state   *shard.State
	settled chan struct{}
}

func noShards() *shards {
	s := &shards{settled: make(chan struct{})}
	close(s.settled)
	return s
}

func (l *Live) followShards(next *shard.State) {
	old := l.shards.Load()
	if next == old.state {
		return
	}
	settled := old.settled
	wasMoving, isMoving := old.state != nil && old.state.Outgoing != nil, next != nil && next.Outgoing != nil
	if isSameMove := wasMoving && isMoving && old.state.Moves == next.Moves; !isSameMove {
		if wasMoving {
			defer close(settled)
		}
		if isMoving {
			settled = make(chan struct{})
		}
	}
	l.shards.Store(&shards{next, settled})
}

// Shards returns nil unless the cluster is a shard.
func (l *Live) Shards() *shard.State { return l.shards.Load().state }

// MoveSettled is closed once the slots that are frozen now, if any, are frozen no more.
func (l *Live) MoveSettled() <-chan struct{} { return l.shards.Load().settled }

// Mode returns what Redis calls a server of this kind.
func (l *Live) Mode() string {
	if l.Shards() != nil {
		return "cluster"
	}
	return "standalone"
}
