package client

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// defaultHistoryCount is that of LOCK.HISTORY.
const defaultHistoryCount = 100

// Event is a grant of a lock, or the end of one.
type Event struct {
	// Time is by the cluster's clock.
	Time time.Time
	Kind EventKind
	// Name is the lock's. Token, Owner and Note are the grant's.
	Name        string
	Token       int64
	Owner, Note string
	// User and Address are those of the call that caused it. An expiry has neither.
	User, Address string
}

// EventKind is what happened to a grant.
type EventKind string

// A grant begins with Granted, and ends with one of the others.
const (
	Granted  EventKind = "granted"
	Released EventKind = "released"
	Expired  EventKind = "expired"
	Broken   EventKind = "broken"
)

// HistoryQuery chooses events. The zero value asks for the latest 100 of all locks.
type HistoryQuery struct {
	// Pattern, if set, is a glob that the lock's name must match.
	Pattern string
	// Since, if set, leaves out earlier events.
	Since time.Time
	// Count, if set, is the most events to return.
	Count int
}

// History returns the latest grants and endings, newest first, of the locks that the
// user may read. The cluster keeps as many as its setting lock-history-length says.
// Of shards, each keeps what has happened on it, by its own clock.
func (c *Client) History(ctx context.Context, q HistoryQuery) ([]Event, error) {
	args := []any{"LOCK.HISTORY"}
	if q.Pattern != "" {
		args = append(args, "MATCH", q.Pattern)
	}
	if since := q.Since.UnixMilli(); since > 0 {
		args = append(args, "SINCE", since)
	}
	if q.Count != 0 {
		args = append(args, "COUNT", q.Count)
	}
	events, err := gather(ctx, c, func(to route) ([]Event, error) { return c.historyOf(ctx, to, args) })
	if err != nil {
		return nil, err
	}
	if c.isSharded() {
		slices.SortStableFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	}
	return events[:min(len(events), cmp.Or(q.Count, defaultHistoryCount))], nil
}

func (c *Client) historyOf(ctx context.Context, to route, args []any) ([]Event, error) {
	a, err := c.survey(ctx, to, args...)
	if err != nil {
		return nil, err
	}
	var events []Event
	for _, f := range listOf(a.Val()) {
		events = append(events, Event{
			Time: time.UnixMilli(f.number("time")), Kind: EventKind(f.text("event")), Name: f.text("name"), Token: f.number("token"),
			Owner: f.text("owner"), Note: f.text("note"), User: f.text("user"), Address: f.text("address"),
		})
	}
	return events, nil
}
