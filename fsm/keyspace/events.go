package keyspace

import (
	"strconv"
	"strings"
)

// Event names a change to a key, as keyspace notifications do.
type Event string

// The events that the keyspace causes by itself, or treats specially.
const (
	Deleted Event = "del"
	Expired Event = "expired"
	Evicted Event = "evicted"
	created Event = "new"

	// Silent is for an edit that is neither a change to WATCH nor published.
	Silent Event = ""
)

// KeyEvents is every event that a feed can get of a key.
var KeyEvents = []Event{
	Deleted, Expired, Evicted, "expire", "persist", "rename_from", "rename_to", "move_from", "move_to", "copy_to", "restore", "sortstore",
	"set", "setrange", "append", "incrby", "incrbyfloat", "setbit", "pfadd",
	"hset", "hdel", "hincrby", "hincrbyfloat", "hexpire", "hpersist", FieldsExpired,
	"lpush", "rpush", "lpop", "rpop", "linsert", "lset", "lrem", "ltrim",
	"sadd", "srem", "spop", "sinterstore", "sunionstore", "sdiffstore",
	"zadd", "zincr", "zrem", "zpopmin", "zpopmax", "zremrangebyrank", "zremrangebyscore", "zremrangebylex",
	"zrangestore", "zinterstore", "zunionstore", "zdiffstore", "geosearchstore", "georadiusstore",
	"xadd", "xdel", "xtrim", "xsetid", "xgroup-create", "xgroup-destroy", "xgroup-setid", "xgroup-createconsumer", "xgroup-delconsumer",
}

// EndsKey reports whether the key is gone after the event.
func (e Event) EndsKey() bool {
	return e == Deleted || e == Expired || e == Evicted || e == "rename_from" || e == "move_from"
}

// isUnwatched reports whether WATCH ignores the event. As in Redis, it ignores changes to a stream's
// groups and counters.
func (e Event) isUnwatched() bool {
	return e == Silent || e == "xsetid" || strings.HasPrefix(string(e), "xgroup-")
}

// Class is a set of kinds of events, and of the channels that carry them. The
// values are part of the snapshot format.
type Class uint16

// The classes that the setting notify-keyspace-events chooses from.
const (
	OnKeyChannel   Class = 1 << iota // __keyspace@DB__:KEY carries the event
	OnEventChannel                   // __keyevent@DB__:EVENT carries the key
	ClassGeneric
	ClassString
	ClassList
	ClassSet
	ClassHash
	ClassSortedSet
	ClassExpired
	ClassEvicted
	ClassStream
	ClassModule
	ClassNew
)

// changed does all that follows from a change to a key.
func (s *Keyspace) changed(db int, key string, class Class, event Event) {
	if event == Silent {
		return
	}
	if !event.isUnwatched() {
		s.touch(db, key)
	}
	s.feed(db, key, event)
	s.observer.KeyChanged(db, key, event)
	s.publish(db, key, class, event)
}

func (s *Keyspace) publish(db int, key string, class Class, event Event) {
	if s.Notify&class == 0 {
		return
	}
	if s.Notify&OnKeyChannel != 0 {
		s.observer.Publish("__keyspace@"+strconv.Itoa(db)+"__:"+key, string(event))
	}
	if s.Notify&OnEventChannel != 0 {
		s.observer.Publish("__keyevent@"+strconv.Itoa(db)+"__:"+string(event), key)
	}
}

// classOf returns the class of an event on a key of some kind. The events that
// any kind of key can have are generic.
func classOf(event Event, kind *Kind) Class {
	switch event {
	case Deleted, "expire", "persist", "rename_from", "rename_to", "move_from", "move_to", "copy_to", "restore":
		return ClassGeneric
	}
	return kind.class
}
