package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// countFlag is embedded by each subcommand that prints the first rows of many.
type countFlag struct {
	Count uint `short:"n" default:"20" placeholder:"N" help:"How many to show, or 0 for all. Default: ${default}."`
}

func firstOf[T any](rows []T, count uint) []T {
	if count == 0 || count >= uint(len(rows)) {
		return append([]T{}, rows...) // JSON shows nil as null
	}
	return rows[:count]
}

// askEveryNode asks all members of all shards at once, and has their rows printed. It fails if any
// member did not answer, but prints those of the others first.
func askEveryNode[T any](ctx context.Context, g *globals, takes time.Duration, ask func(context.Context, shardColumn, member) ([]T, error), show func([]T) error) error {
	groups, err := g.surveyShards(ctx)
	if err != nil {
		return err
	}
	var alone []group
	for _, gr := range groups {
		for _, m := range gr.members {
			alone = append(alone, group{gr.shard, []member{m}})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout+takes)
	defer cancel()
	rows, failures := onEach(alone, func(gr group) (rows []T, err error) {
		m := gr.members[0]
		if err = m.err; err == nil {
			rows, err = ask(ctx, shardColumn{gr.shard}, m)
		}
		if err != nil {
			return rows, fmt.Errorf("%s: %w", m.id, err)
		}
		return rows, nil
	})
	if !slices.Contains(failures, nil) {
		return fmt.Errorf("no node answered: %w", failures)
	}
	if err := show(slices.Concat(rows...)); err != nil || errors.Join(failures...) == nil {
		return err
	}
	return fmt.Errorf("the list lacks a node's: %w", failures)
}
