package state

import (
	"cmp"
	"errors"

	"github.com/latchkey-kv/latchkey/fsm/shard"
)

// BecomeShard changes nothing if it fails. It takes time linear in the number of keys and locks.
func (s *State) BecomeShard(first *shard.State) error {
	if len(s.Restores) > 0 || s.IsFollowing() {
		return errors.New("a restore or an import is under way")
	}
	if err := cmp.Or(s.Keys.CheckShardable(), s.Locks.CheckShardable()); err != nil {
		return err
	}
	s.Shards = first
	s.Keys.OrderBySlot()
	s.Locks.OrderBySlot()
	if bytes := s.Keys.Bytes(); bytes > 0 { // the old order's tables are garbage, of up to that size
		s.Observer.Discarded(0, bytes)
	}
	return nil
}

// Publish is for the command PUBLISH, whose message is for the subscribers of every shard.
// It returns how many got it on this node.
func (s *State) Publish(channel, message string) int {
	if s.Shards != nil {
		s.Observer.Relay(channel, message)
	}
	return s.Observer.Publish(channel, message)
}
