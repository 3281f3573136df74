package state

import (
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

const (
	// heldEventBytes is what a script pays for each event that is held, besides its text.
	heldEventBytes = 80
	// fewEvents is how many events are held without a copy of their strings, each of which
	// may be a slice of a far longer one.
	fewEvents = 16
	// heldCallBackBytes bounds what InTurn holds. Only one replica has that, so no script can
	// be charged for it.
	heldCallBackBytes = 4 * limits.MiB
)

// Begin makes all that a script's commands do undoable, until Commit or Rollback.
func (s *State) Begin() {
	s.held.Observer, s.Observer = s.Observer, &s.held
	s.Keys.Begin(&s.held)
	s.Locks.Begin(&s.held)
	s.historyAtBegin = s.history
}

// Commit lets the changes since Begin stand, and tells the observer of them.
func (s *State) Commit() {
	s.Keys.Commit()
	s.Locks.Commit()
	s.historyAtBegin, s.Observer = lock.History{}, s.held.Observer
	s.held.deliver()
	s.held.drop()
}

// Rollback takes back the changes since Begin. The observer never learns of them.
func (s *State) Rollback() {
	s.Keys.Rollback()
	s.Locks.Rollback()
	s.history, s.historyAtBegin, s.Observer = s.historyAtBegin, lock.History{}, s.held.Observer
	s.held.drop()
}

// HeldBytes returns what the events since Begin take, counted alike on every replica.
func (s *State) HeldBytes() int { return s.held.bytes }

// InTurn calls f with a key after the observer has been told of all changes so far. That is
// at once, unless a script's events are being held: if the script is then rolled back,
// f is not called. Once heldCallBackBytes are held, f is called at once all the same.
func (s *State) InTurn(f func(key string), key string) {
	held := &s.held
	if held.events.Len() == 0 || held.callBackBytes > heldCallBackBytes {
		f(key)
		return
	}
	held.callBackBytes += heldEventBytes + len(key)
	*held.events.Add() = heldEvent{kind: callBack, callBack: f, subject: strings.Clone(key)}
}

// heldEvents is an Observer that holds back a script's events until the script's changes are
// committed. Calls that report no change, such as a log line, go straight to the real Observer.
type heldEvents struct {
	Observer
	events        datastructs.Log[heldEvent]
	bytes         int
	callBackBytes int
	expiredFields int
}

type eventKind uint8

const (
	keyChanged eventKind = iota
	databaseReplaced
	published
	publishedToShard
	relayed
	discarded
	woken
	callBack
)

// heldEvent is the arguments of one call of an Observer.
type heldEvent struct {
	kind          eventKind
	count         int32 // a database, or a number of values
	subject, text string
	number        int64
	ticket        ticket.ID
	callBack      func(key string)
}

func (h *heldEvents) hold(kind eventKind, subject, text string) *heldEvent {
	if h.events.Len() >= fewEvents {
		subject = strings.Clone(subject)
		if kind != keyChanged { // the name of an event is a constant
			text = strings.Clone(text)
		}
	}
	h.bytes += heldEventBytes + len(subject) + len(text)
	e := h.events.Add()
	e.kind, e.subject, e.text = kind, subject, text
	return e
}

func (h *heldEvents) KeyChanged(db int, key string, event keyspace.Event) {
	h.hold(keyChanged, key, string(event)).count = int32(db)
}

func (h *heldEvents) FieldsExpired(count int) { h.expiredFields += count }

func (h *heldEvents) DatabaseReplaced(db int) { h.hold(databaseReplaced, "", "").count = int32(db) }

func (h *heldEvents) Publish(channel, message string) int {
	h.hold(published, channel, message)
	return 0
}

func (h *heldEvents) PublishShard(channel, message string) int {
	h.hold(publishedToShard, channel, message)
	return 0
}

func (h *heldEvents) Relay(channel, message string) { h.hold(relayed, channel, message) }

// Discarded is a hint, which no budget may depend on.
func (h *heldEvents) Discarded(values int, bytes int64) {
	*h.events.Add() = heldEvent{kind: discarded, count: int32(values), number: bytes}
}

func (h *heldEvents) Woken(id ticket.ID, token int64) {
	e := h.hold(woken, "", "")
	e.ticket, e.number = id, token
}

// LockChanged comes with a message, which the script pays for.
func (h *heldEvents) LockChanged(e lock.Event) {
	*h.events.Add() = heldEvent{kind: callBack, callBack: func(string) { h.Observer.LockChanged(e) }}
}

func (h *heldEvents) deliver() {
	if h.expiredFields > 0 {
		h.Observer.FieldsExpired(h.expiredFields)
	}
	for i := range h.events.Len() {
		switch e := h.events.At(i); e.kind {
		case keyChanged:
			h.Observer.KeyChanged(int(e.count), e.subject, keyspace.Event(e.text))
		case databaseReplaced:
			h.Observer.DatabaseReplaced(int(e.count))
		case published:
			h.Observer.Publish(e.subject, e.text)
		case publishedToShard:
			h.Observer.PublishShard(e.subject, e.text)
		case relayed:
			h.Observer.Relay(e.subject, e.text)
		case discarded:
			h.Observer.Discarded(int(e.count), e.number)
		case woken:
			h.Observer.Woken(e.ticket, e.number)
		case callBack:
			e.callBack(e.subject)
		}
	}
}

func (h *heldEvents) drop() {
	h.events.Clear()
	h.bytes, h.callBackBytes, h.expiredFields = 0, 0, 0
}
