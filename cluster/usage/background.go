package usage

import (
	"context"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// shareInterval is how long reads gather before the other nodes are told of them.
	shareInterval = 20 * time.Millisecond
	// mostUnsent bounds a shard's part of a message. Together the shards have room for three million reads a second.
	mostUnsent = 256
)

func (t *Table) queue(s *shard, changed cell) {
	if len(s.unsent) == 0 {
		t.hasUnsent.Raise()
	}
	if len(s.unsent) < mostUnsent {
		s.unsent = append(s.unsent, changed)
	}
}

// Share tells the other nodes of this one's reads, until ctx ends.
func (t *Table) Share(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.hasUnsent:
			sched.Sleep(ctx, shareInterval)
		}
		for index := range t.dbs {
			if uses := t.takeUnsent(index); len(uses.Keys) > 0 {
				t.config.Broadcast(uses)
			}
		}
	}
}

func (t *Table) takeUnsent(index int) peer.Uses {
	uses := peer.Uses{DB: index, AreCounted: t.rules.Load().counts()}
	if db := t.dbs[index].Load(); db != nil {
		db.eachShard(func(shard uint8, s *shard) {
			for _, c := range s.unsent {
				uses.Keys = append(uses.Keys, peer.Use{Shard: shard, Hash: c.hash, Stamp: uint32(c.stamp)})
			}
			s.unsent = s.unsent[:0]
		})
	}
	return uses
}

// Merge takes in another node's reads.
func (t *Table) Merge(uses peer.Uses, now logical.Time) {
	r := t.rules.Load()
	if uses.AreCounted != r.counts() { // one of the nodes has yet to apply a change of policy
		return
	}
	for _, use := range uses.Keys {
		t.update(uses.DB, id{use.Shard, max(use.Hash, 1)}, func(old stamp, found bool) stamp {
			if !found {
				return stamp(use.Stamp)
			}
			return r.merged(old, stamp(use.Stamp), now)
		})
	}
}

// Prune drops the stamps of keys that are gone, whenever those are many, until ctx ends.
func (t *Table) Prune(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case index := <-t.bloated:
			t.database(index).prune(func(keep func(string)) { t.walk(ctx, index, keep) })
		}
	}
}

func (t *Table) walk(ctx context.Context, db int, visit func(key string)) {
	var keys []string
	for cursor, more := uint64(0), true; more && ctx.Err() == nil; more = cursor != 0 {
		keys, cursor = t.config.Scan(db, cursor)
		for _, key := range keys {
			visit(key)
		}
	}
}
