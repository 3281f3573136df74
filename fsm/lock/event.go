package lock

import "strconv"

// ChannelPrefix and a lock's name make the channel of its events.
const ChannelPrefix = "__lock__:"

// EventKind is what happened to a grant. The numbers are part of the snapshot format.
type EventKind uint8

// A grant begins in one way, and ends in one of three.
const (
	Granted EventKind = iota
	Released
	Expired
	Broken
	eventKinds
)

func (k EventKind) String() string {
	return [eventKinds]string{"granted", "released", "expired", "broken"}[k]
}

// Origin is who made a call, and from where.
type Origin struct{ User, Address string }

func (o Origin) bytes() int { return len(o.User) + len(o.Address) }

// Event is the start or the end of a grant.
type Event struct {
	Kind  EventKind
	Grant *Claim
	// Millis is how long the owner has waited for a grant that begins, or has held one that ends.
	Millis int64
	// Origin is the call that asked for the grant, or that ended it. No call ends a lease that expires.
	Origin Origin
}

// HasEvents reports whether TakeEvents has any to give.
func (t *Table) HasEvents() bool { return t.events.Len() > 0 }

// TakeEvents gives each event since it was last called to f, which must not change the Table.
// It must be called after each write, with the origin of that write.
func (t *Table) TakeEvents(origin Origin, f func(Event)) {
	for i := range t.events.Len() {
		e := *t.events.At(i)
		if e.Kind == Released || e.Kind == Broken {
			e.Origin = origin
		}
		f(e)
	}
	t.events.Clear()
}

func (t *Table) announce(e Event) {
	*t.events.Add() = e
	t.observer.Publish(ChannelPrefix+e.Grant.Name, e.Kind.String()+" "+strconv.FormatInt(int64(e.Grant.Token), 10)+" "+e.Grant.Owner)
}
