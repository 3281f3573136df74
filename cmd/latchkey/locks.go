package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/latchkey-kv/latchkey/client"
)

// lookupsAtOnce lets a node confirm many reads in one round.
const lookupsAtOnce = 16

type locksCommand struct {
	Pattern string `arg:"" default:"*" help:"Only the locks whose names match this glob."`
	jsonFlag
}

func (*locksCommand) Help() string {
	return `Prints a line for each holder, and then for each waiter in the order of the queue. FOR is the time
since the grant or the start of the wait. TTL is what is left of the lease unless it is renewed.`
}

type namedLock struct {
	name string
	client.Info
}

func (l *locksCommand) Run(ctx context.Context, g *globals) error {
	c, err := g.lockClient(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	locks, err := locksInUse(ctx, c, l.Pattern)
	switch {
	case err != nil:
		return g.blameShards(ctx, err)
	case l.JSON:
		return printJSON(lockRecords(locks))
	}
	return printTable(lockRows(locks))
}

func locksInUse(ctx context.Context, c *client.Client, pattern string) ([]namedLock, error) {
	names, err := c.Names(ctx, pattern)
	if err != nil {
		return nil, err
	}
	locks := make([]namedLock, len(names))
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(lookupsAtOnce)
	for i, name := range names {
		lookups.Go(func() error {
			info, err := c.Info(ctx, name)
			locks[i] = namedLock{name, info}
			return err
		})
	}
	err = lookups.Wait()
	return slices.DeleteFunc(locks, func(l namedLock) bool { return l.Mode == "" }), err // freed since the scan
}

func lockRows(locks []namedLock) [][]string {
	rows := [][]string{{"LOCK", "MODE", "STATE", "FOR", "TTL", "TOKEN", "OWNER", "NOTE"}}
	for _, l := range locks {
		mode := func(m client.Mode) string {
			if l.Limit > 0 {
				return fmt.Sprintf("%s(%d)", m, l.Limit)
			}
			return string(m)
		}
		for _, h := range l.Holders {
			rows = append(rows, []string{l.name, mode(l.Mode), "holds", roughly(h.Held), roughly(h.TTL), strconv.FormatInt(h.Token, 10), h.Owner, h.Note})
		}
		for _, w := range l.Waiters {
			rows = append(rows, []string{l.name, mode(w.Mode), "waits", roughly(w.Waited), "", "", w.Owner, w.Note})
		}
	}
	return rows
}

type lockRecord struct {
	Name    string         `json:"name"`
	Mode    client.Mode    `json:"mode"`
	Limit   int            `json:"limit,omitempty"`
	Holders []holderRecord `json:"holders"`
	Waiters []waiterRecord `json:"waiters"`
}

type holderRecord struct {
	Owner      string `json:"owner"`
	Token      int64  `json:"token"`
	TTLMillis  int64  `json:"ttl_ms"`
	HeldMillis int64  `json:"held_ms"`
	Holds      int    `json:"holds"`
	Note       string `json:"note"`
}

type waiterRecord struct {
	Owner        string      `json:"owner"`
	Mode         client.Mode `json:"mode"`
	WaitedMillis int64       `json:"waited_ms"`
	Note         string      `json:"note"`
}

// lockRecords has no nil slice in it, which JSON would show as null.
func lockRecords(locks []namedLock) []lockRecord {
	records := []lockRecord{}
	for _, l := range locks {
		r := lockRecord{l.name, l.Mode, l.Limit, []holderRecord{}, []waiterRecord{}}
		for _, h := range l.Holders {
			r.Holders = append(r.Holders, holderRecord{h.Owner, h.Token, h.TTL.Milliseconds(), h.Held.Milliseconds(), h.Holds, h.Note})
		}
		for _, w := range l.Waiters {
			r.Waiters = append(r.Waiters, waiterRecord{w.Owner, w.Mode, w.Waited.Milliseconds(), w.Note})
		}
		records = append(records, r)
	}
	return records
}
