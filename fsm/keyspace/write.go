package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Put gives a key a value and that value's deadline, whatever it held before.
// An empty container deletes the key.
func (v *View) Put(key string, value Value, event Event) {
	v.Settle()
	if value.Object != nil {
		if value.isEmptyContainer() {
			v.Delete(key)
			return
		}
		value.Object.TakeChanged()
	}
	if _, deadline := v.db().ttls.First(); v.HasExpired(deadline) || v.HasExpired(v.db().firstTimedHash().first) {
		v.getForWrite(key) // the key cannot have expired unless some key or field has
	}
	old, replaced := v.store(key, &value)
	if !replaced {
		v.space.publish(v.DB, key, ClassNew, created)
	} else if objectOf(old) != value.Object {
		v.space.discard(valueOf(old))
	}
	v.space.changed(v.DB, key, classOf(event, value.Kind), event)
}

// store is the one way by which a command gives a key a deadline.
func (v *View) store(key string, value *Value) (old entry, replaced bool) {
	old, replaced = v.db().put(key, value, v.space.journal)
	if deadlineOf(old) == logical.Never && value.Deadline != logical.Never {
		v.space.timersStarted++
	}
	if value.Object != objectOf(old) {
		from, to := fieldTimersOf(objectOf(old)).first, fieldTimersOf(value.Object).first
		v.space.retime(v.db(), key, from, to)
		if from == logical.Never && to != logical.Never {
			v.space.timersStarted++
		}
	}
	return old, replaced
}

// Delete removes a key in constant time, and reports whether it was there.
func (v *View) Delete(key string) bool {
	if !v.getForWrite(key).Exists() {
		return false
	}
	old := v.space.remove(v.DB, key)
	v.space.changed(v.DB, key, ClassGeneric, Deleted)
	v.space.discard(old)
	return true
}

// SetDeadline gives a key a deadline, or with logical.Never takes it away.
func (v *View) SetDeadline(key string, deadline logical.Time) {
	value := v.getForWrite(key)
	if !value.Exists() {
		return
	}
	value.Deadline = deadline
	if deadline == logical.Never {
		v.Put(key, value, "persist")
	} else {
		v.Put(key, value, "expire")
	}
}

// Expire ends a key that exists now, as if its deadline had passed.
func (v *View) Expire(key string) {
	v.Settle()
	v.space.expire(v.DB, key)
}

// Announce reports one more event on a key that exists.
func (v *View) Announce(key string, event Event) {
	if value := v.getForWrite(key); value.Exists() {
		v.space.changed(v.DB, key, classOf(event, value.Kind), event)
	}
}

// edit is an object that a command has been given to change.
type edit struct {
	db     int
	key    string
	value  Value
	event  Event
	stored bool // false if the key is missing, and the object new
	// These are of the object, when it was handed out.
	bytes  int64
	timers fieldTimers

	recorded     bool  // whether the journal notes its changes
	journalBytes int64 // the journal's size when the edit began
}

// Edit returns the object at key for the caller to change, or an empty one if
// the key is missing. It reports false if the key holds another kind.
//
// The object may be changed until the View's next write, or Settle. If it has changed by then, the
// event is announced, a new object becomes the key's value, and the key of an emptied object is
// deleted. So only one key is open at a time.
func (k KindOf[T]) Edit(v *View, key string, event Event) (object T, ok bool) {
	value := v.getForWrite(key)
	stored := value.Exists()
	switch {
	case !stored:
		value = Value{Kind: k.Kind, Object: k.create(v.space.seed), epoch: v.space.epoch}
	case value.Kind != k.Kind:
		return object, false
	case value.Object == nil:
		value.Object, value.text, value.epoch = datastructs.NewBuffer(value.text), "", v.space.epoch
		v.space.putDraft(v.DB, key, value)
	case value.epoch != v.space.epoch, v.space.journal.outweighs(value.Object):
		value.Object, value.epoch = k.clone(value.Object), v.space.epoch
		v.space.putDraft(v.DB, key, value)
	}
	v.edit = edit{db: v.DB, key: key, value: value, event: event, stored: stored, bytes: value.Object.Bytes(), timers: fieldTimersOf(value.Object)}
	if j := v.space.journal; j != nil && stored {
		j.beginEdit(v.db(), &v.edit)
	}
	return value.Object.(T), true
}

// putDraft stores a value whose object has just been made.
func (s *Keyspace) putDraft(db int, key string, value Value) {
	s.dbs[db].put(key, &value, s.journal)
	s.journal.addDraft(value.Object)
}

// Settle ends the edit that is open, if any. It must follow every command.
func (v *View) Settle() {
	if !v.edit.value.Exists() {
		return
	}
	e := v.edit
	v.edit = edit{}
	if e.recorded {
		v.space.journal.endEdit(&e)
	}
	if !e.value.Object.TakeChanged() {
		return
	}
	db, emptied := v.space.dbs[e.db], e.value.isEmptyContainer()
	switch {
	case e.stored:
		shrunk := e.bytes - e.value.Object.Bytes()
		db.bytes -= shrunk
		if shrunk > largeBytes {
			v.space.observer.Discarded(1, shrunk)
		}
	case emptied:
		return
	default:
		v.space.putDraft(e.db, e.key, e.value)
		v.space.publish(e.db, e.key, ClassNew, created)
		if e.event.isUnwatched() {
			v.space.touch(e.db, e.key)
		}
	}
	if timers := fieldTimersOf(e.value.Object); timers != e.timers {
		v.space.retime(db, e.key, e.timers.first, timers.first)
		v.space.timersStarted += max(timers.count-e.timers.count, 0)
	}
	v.space.changed(e.db, e.key, e.value.Kind.class, e.event)
	if emptied {
		v.space.remove(e.db, e.key)
		v.space.changed(e.db, e.key, ClassGeneric, Deleted)
	}
}

// getForWrite is Get, but it also sweeps the key if that is due, so that its
// expiry is announced before whatever happens to it next.
func (v *View) getForWrite(key string) Value {
	v.Settle()
	e, found := v.db().keys.Get(key)
	if !found {
		return Value{}
	}
	switch end := endOf(e); {
	case !v.HasExpired(end):
		return valueOf(e)
	case end == deadlineOf(e):
		v.space.expire(v.DB, key)
	default:
		v.space.expireEmptied(v.DB, key)
	}
	return Value{}
}
