package keyspace

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// A shard has only database 0, and keeps that in order of slot. The rest of this file is for shards.

// CheckShardable returns what keeps the keys from being spread over slots, if anything.
func (s *Keyspace) CheckShardable() error {
	if s.countIn(AllKeys) > s.dbs[0].keys.Len() {
		return errors.New("a shard has only database 0: empty the others, or use MOVE")
	}
	for _, f := range s.feeds {
		if f.DB != 0 || slot.Tag(f.Prefix) == "" || slot.Of(f.Prefix) != slot.Of(f.Stream) {
			return fmt.Errorf("the feed %.64q spans slots: make it anew in database 0, with one {tag} in its prefix and in its stream's name", f.Stream)
		}
	}
	if attached := s.dbs[0].attached; attached != nil {
		for a := range attached.byGrant.All() {
			if slot.Of(a.key) != slot.Of(a.Lock) {
				return fmt.Errorf("the key %.64q is attached to the lock %.64q, which is in another slot: give them one {tag}", a.key, a.Lock)
			}
		}
	}
	return nil
}

// OrderBySlot takes time linear in the number of keys.
func (s *Keyspace) OrderBySlot() {
	s.isBySlot = true
	db := s.dbs[0]
	db.keys = db.keys.Grouped(slotOf)
	db.ttls.Rehash(db.keys.HashOf)
}

func slotOf(key string) uint32 { return uint32(slot.Of(key)) }

func (s *Keyspace) emptyDatabase() *database {
	db := newDatabase(s.seed)
	if s.isBySlot {
		db.keys = db.keys.Grouped(slotOf)
	}
	return db
}

// InSlots yields the keys of some slots, in order of slot, with those that are due but not yet swept.
func (s *Keyspace) InSlots(slots slot.Range) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for e := range s.dbs[0].keys.InGroups(uint32(slots.First), uint32(slots.Last)) {
			if !yield(e.Key(), valueOf(e)) {
				return
			}
		}
	}
}

// InSlots is All for some slots.
func (s *Snapshot) InSlots(slots *slot.Set) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for _, r := range slots.Ranges() {
			for e := range s.dbs[0].InGroups(uint32(r.First), uint32(r.Last)) {
				if !s.attached[0].has(e.Key()) && !yield(Item{Key: e.Key(), Value: valueOf(e)}) {
					return
				}
			}
		}
	}
}

// TakeSlots removes the keys and feeds of some slots, with no event, and aborts the watches on them.
// It returns the keys, in buffer if that has room, and writes what ties them to other things:
//
//	for each attached key: true, token, lock, key; and then false
//	the feeds, as EncodeFeeds does
func (s *Keyspace) TakeSlots(slots slot.Range, buffer []Item, ties *wire.Encoder) []Item {
	items := buffer[:0]
	for key, value := range s.InSlots(slots) {
		items = append(items, Item{Key: key, Value: value})
	}
	for _, item := range items {
		if grant := s.dbs[0].attached.grantOf(item.Key); grant != (Grant{}) {
			ties.Bool(true)
			ties.Int(grant.Token)
			ties.Text(grant.Lock)
			ties.Text(item.Key)
		}
		s.discard(s.remove(0, item.Key))
	}
	ties.Bool(false)

	leaves := func(f Feed) bool { return slots.Has(slot.Of(f.Stream)) }
	leaving := slices.DeleteFunc(slices.Clone(s.feeds), func(f Feed) bool { return !leaves(f) })
	leaving.encode(ties)
	s.feeds = slices.DeleteFunc(s.feeds, leaves)
	s.feeds.arrange()

	for watched := range s.watches.keys[0].Clone().All() {
		if slots.Has(slot.Of(watched.Key())) {
			s.touch(0, watched.Key())
		}
	}
	return items
}

// PutSlots is the reverse of TakeSlots. It takes the keys of another Keyspace, which must not be used again.
func (s *Keyspace) PutSlots(keys *Keyspace, ties *wire.Decoder, at *logical.Instant) {
	view := s.View(0, at)
	for e := range keys.dbs[0].keys.All() {
		value := valueOf(e)
		value.epoch = s.epoch
		view.store(e.Key(), &value)
		s.observer.KeyChanged(0, e.Key(), restored)
	}
	for ties.Bool() {
		grant := Grant{Token: ties.Int(), Lock: strings.Clone(ties.Text())}
		s.setGrant(s.dbs[0], ties.Text(), grant)
	}
	s.DecodeFeeds(ties)
}
