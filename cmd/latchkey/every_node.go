package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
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

// askEveryNode asks all members at once, and has their rows printed. It fails if any
// member did not answer, but prints those of the others first.
func askEveryNode[T any](ctx context.Context, g *globals, takes time.Duration, ask func(context.Context, member) ([]T, error), show func([]T) error) error {
	members, err := g.survey(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout+takes)
	defer cancel()
	rows, failures := make([][]T, len(members)), make(nodeErrors, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		calls.Go(func() {
			err := m.err
			if err == nil {
				rows[i], err = ask(ctx, m)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", m.id, err)
			}
		})
	}
	calls.Wait()
	if !slices.Contains(failures, nil) {
		return fmt.Errorf("no node answered: %w", failures)
	}
	if err := show(slices.Concat(rows...)); err != nil || errors.Join(failures...) == nil {
		return err
	}
	return fmt.Errorf("the list lacks a node's: %w", failures)
}
