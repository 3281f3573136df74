package lock

import (
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Displaced is what Observer.Woken gives a call whose lock has left the shard. The call must be made again.
const Displaced = -1

// placeKeptMillis is how long a displaced waiter has to ask again, once its lock has arrived. Until it
// does, that is also the longest lease that it gets, since no node can withdraw it if its client has gone.
const placeKeptMillis = 3000

// CheckShardable returns what keeps the locks from being spread over slots, if anything.
func (t *Table) CheckShardable() error {
	slots := map[Token]slot.Slot{}
	for c := range t.turns.All() {
		with, isKnown := slots[c.Token]
		if c.IsWaiting() {
			with, isKnown = slot.Of(c.wait.names[0]), true
		}
		if isKnown && with != slot.Of(c.Name) {
			return fmt.Errorf("the lock %.64q is taken together with one of another slot: give them one {tag}", c.Name)
		}
		slots[c.Token] = slot.Of(c.Name)
	}
	return nil
}

// OrderBySlot must come before TakeSlots. It takes time linear in the number of locks.
func (t *Table) OrderBySlot() {
	t.usage = t.usage.Grouped(func(name string) uint32 { return uint32(slot.Of(name)) })
}

// TakeSlots removes the locks of some slots, with no event, and writes them as a snapshot has them.
func (t *Table) TakeSlots(slots slot.Range, e *wire.Encoder) {
	taken := New(0, nil)
	taken.lastToken = t.lastToken
	for _, name := range slices.Collect(t.usage.InGroups(uint32(slots.First), uint32(slots.Last))) {
		for _, c := range slices.Collect(claimsIn(t.turns, name.Key())) {
			for _, h := range slices.Collect(holdsOf(t.holds, c)) {
				t.removeHold(h)
				taken.addHold(h)
			}
			t.remove(c)
			taken.add(c.confirmed()) // tickets mean nothing elsewhere
			if c.isFirstOfCall() {
				t.observer.Woken(c.caller, Displaced)
			}
		}
	}
	snapshot := taken.Snapshot()
	snapshot.Encode(e)
	snapshot.EncodeDetails(e)
}

// PutSlots is the reverse of TakeSlots. shift turns the times that the locks had into this table's.
// It raises the counter of tokens, so that those of each lock go on rising.
func (t *Table) PutSlots(d *wire.Decoder, shift func(logical.Time) logical.Time, now logical.Time) {
	arrived := Decode(d, 0, nil)
	arrived.DecodeDetails(d)
	t.lastToken = max(t.lastToken, arrived.lastToken)
	for c := range arrived.turns.All() {
		if !c.IsWaiting() {
			t.add(c.shifted(shift))
		}
	}
	for h := range arrived.holds.All() {
		t.addHold(h)
	}
	for c := range arrived.calls.All() { // in order of arrival, as they have no tickets
		waiter := c.shifted(shift)
		t.lastArrival++
		waiter.wait.arrival, waiter.Deadline = t.lastArrival, min(waiter.Deadline, now.Add(placeKeptMillis))
		waiter.wait.ttlMillis = min(waiter.wait.ttlMillis, placeKeptMillis)
		t.enqueue(*waiter)
	}
}

func (c *Claim) shifted(shift func(logical.Time) logical.Time) *Claim {
	next := *c
	next.Since, next.Deadline, next.caller = shift(c.Since), shift(c.Deadline), ticket.ID{}
	if c.IsWaiting() {
		next.wait = new(*c.wait)
	}
	return &next
}
