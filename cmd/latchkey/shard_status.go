package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

type shardStatus struct{ jsonFlag }

func (*shardStatus) Help() string {
	return `Users, settings and functions belong to a shard. Where they differ from the first shard's, that is said
on standard error, or in "differences" with --json. 'latchkey call --all-shards' changes them on all.`
}

type shardReport struct {
	ID        string   `json:"id"`
	Nodes     []string `json:"nodes"`
	NodesUp   int      `json:"nodes_up"`
	Slots     int      `json:"slots"`
	Ranges    []string `json:"ranges"`
	Keys      int64    `json:"keys"`
	Bytes     int64    `json:"bytes"`
	MaxMemory int64    `json:"maxmemory"`
	State     string   `json:"state"`
	// Differences is from the first shard that answers. It is nil if they are not known.
	Differences []string `json:"differences"`
}

// Run fails unless every shard serves.
func (s *shardStatus) Run(ctx context.Context, g *globals) error {
	d, err := g.deployment(ctx)
	if err != nil {
		return err
	}
	var reports []shardReport
	rows := [][]string{{"SHARD", "MASTER", "UP", "SLOTS", "KEYS", "MEMORY", "RANGES", "STATE"}}
	differences, warnings := compareSetups(ctx, d.shards)
	for i, each := range d.shards {
		r := each.report()
		r.Differences = differences[i]
		reports = append(reports, r)
		up, keys, memory := "-", "-", "-"
		if each.err == nil {
			up, keys, memory = fmt.Sprintf("%d/%d", r.NodesUp, len(r.Nodes)), strconv.FormatInt(r.Keys, 10), shortSize(r.Bytes)+"/"+shortSize(r.MaxMemory)
		}
		rows = append(rows, []string{shortID(each.ID), each.master(), up, strconv.Itoa(r.Slots), keys, memory, abridged(r.Ranges), r.State})
	}
	if s.JSON {
		err = printJSON(reports)
	} else {
		err = printTable(rows)
	}
	for _, warning := range warnings {
		warn("%s", warning)
	}
	if err == nil && slices.ContainsFunc(d.shards, func(s *shardView) bool { return s.err != nil }) {
		return exitError{status: exitUnavailable}
	}
	return err
}

func abridged(ranges []string) string {
	const shown = 3
	if len(ranges) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(ranges[:shown], ","), len(ranges)-shown)
	}
	return strings.Join(ranges, ",")
}

func (s *shardView) report() shardReport {
	r := shardReport{ID: string(s.ID), Ranges: []string{}, Slots: slot.Total(s.slots()), Keys: s.keys, Bytes: s.bytes, MaxMemory: s.maxMemory, State: "serving"}
	for _, m := range s.Members {
		if r.Nodes = append(r.Nodes, m.Address); !m.IsDown && s.err == nil {
			r.NodesUp++
		}
	}
	for _, owned := range s.slots() {
		r.Ranges = append(r.Ranges, owned.String())
	}
	switch {
	case s.err != nil:
		r.State = "not serving: " + s.err.Error()
	case s.ordered+s.frozen > 0:
		r.State = fmt.Sprintf("moving %d slots to %s, of which %d are frozen", s.ordered+s.frozen, shortID(s.target), s.frozen)
	case s.failure != "":
		r.State = "serving; its last move stopped, since " + s.failure
	}
	return r
}
