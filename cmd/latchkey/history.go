package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/client"
)

// eventTimeLayout is RFC 3339 with milliseconds, which --since takes back.
const eventTimeLayout = "2006-01-02T15:04:05.000Z07:00"

type historyCommand struct {
	Pattern string    `arg:"" default:"*" help:"Only the locks whose names match this glob."`
	Since   sinceFlag `placeholder:"WHEN" help:"Only what happened in the last while, such as 90m, or from a time, such as '2026-03-01 14:30'."`
	Count   int       `default:"100" placeholder:"N" help:"Show at most this many events. Default: ${default}."`
	jsonFlag
}

func (*historyCommand) Help() string {
	return `Prints a line for each grant and for each ending (released, expired or broken), newest first. HELD
is how long the grant lasted, if its start is shown too. USER and ADDRESS are those of the call that
caused the event, so they tell who broke a lock. Times are in this machine's zone, unless they name one.

    latchkey history backup --since 24h
    latchkey history 'shop:*' --since '2026-03-01 14:30' --count 1000`
}

// sinceFlag is a time, or a duration before now.
type sinceFlag struct{ at time.Time }

func (s *sinceFlag) Decode(ctx *kong.DecodeContext) error {
	text := ctx.Scan.Pop().String()
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		s.at = time.Now().Add(-ago)
		return nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		s.at = time.Now().AddDate(0, 0, -int(days))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			s.at = at
			return nil
		}
	}
	return fmt.Errorf("expected a duration such as 90m, 48h or 7d, or a time such as 2026-03-01, '2026-03-01 14:30' or 2026-03-01T14:30:00Z, but got %q", text)
}

// Validate is called by kong.
func (h *historyCommand) Validate() error {
	if h.Count < 1 || h.Count >= math.MaxInt32 {
		return fmt.Errorf("--count is %d: it must be from 1 to %d", h.Count, math.MaxInt32-1)
	}
	return nil
}

func (h *historyCommand) Run(ctx context.Context, g *globals) error {
	c, err := g.lockClient(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	// One more than is shown tells whether any were left out.
	events, err := c.History(ctx, client.HistoryQuery{Pattern: h.Pattern, Since: h.Since.at, Count: h.Count + 1})
	if err != nil {
		return g.blameShards(ctx, err)
	}
	if len(events) > h.Count {
		events = events[:h.Count]
		defer warn("there are earlier events: to see them, raise --count from %d", h.Count)
	}
	if h.JSON {
		return printJSON(eventRecords(withLengths(events)))
	}
	return printTable(eventRows(withLengths(events)))
}

// timedEvent is an event, and how long its grant lasted if it ends one whose start is known.
type timedEvent struct {
	client.Event
	held *time.Duration
}

func withLengths(newestFirst []client.Event) []timedEvent {
	type grant struct {
		name  string
		token int64
	}
	starts := map[grant]time.Time{}
	timed := make([]timedEvent, len(newestFirst))
	for i, e := range slices.Backward(newestFirst) {
		timed[i].Event = e
		if e.Kind == client.Granted {
			starts[grant{e.Name, e.Token}] = e.Time
		} else if start, known := starts[grant{e.Name, e.Token}]; known {
			timed[i].held = new(e.Time.Sub(start))
		}
	}
	return timed
}

func eventRows(events []timedEvent) [][]string {
	rows := [][]string{{"TIME", "LOCK", "EVENT", "HELD", "TOKEN", "OWNER", "USER", "ADDRESS", "NOTE"}}
	for _, e := range events {
		var held string
		if e.held != nil {
			held = roughly(*e.held)
		}
		rows = append(rows, []string{
			e.Time.Format(eventTimeLayout), e.Name, string(e.Kind), held, strconv.FormatInt(e.Token, 10), e.Owner, e.User, e.Address, e.Note,
		})
	}
	return rows
}

type eventRecord struct {
	Time       string           `json:"time"`
	Name       string           `json:"name"`
	Event      client.EventKind `json:"event"`
	HeldMillis *int64           `json:"held_ms,omitempty"`
	Token      int64            `json:"token"`
	Owner      string           `json:"owner"`
	User       string           `json:"user"`
	Address    string           `json:"address"`
	Note       string           `json:"note"`
}

// eventRecords is never nil, which JSON would show as null.
func eventRecords(events []timedEvent) []eventRecord {
	records := []eventRecord{}
	for _, e := range events {
		r := eventRecord{e.Time.UTC().Format(eventTimeLayout), e.Name, e.Kind, nil, e.Token, e.Owner, e.User, e.Address, e.Note}
		if e.held != nil {
			r.HeldMillis = new(e.held.Milliseconds())
		}
		records = append(records, r)
	}
	return records
}
