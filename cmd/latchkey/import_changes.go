package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/cmd/latchkey/replication"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// batchSize takes a replica a few milliseconds. A change that is larger goes alone.
var batchSize = replication.Size{Args: 16_384, Bytes: 256 * limits.KiB}

const (
	// The source is read this far ahead of the cluster. It keeps the rest itself.
	queuedChanges = 16_384
	queuedBytes   = 8 * limits.MiB

	checkInterval = 10 * time.Millisecond
)

var errCrossesDatabases = errors.New("a command has involved a database that the URL does not name")

// changeQueue reads a link while earlier changes are being applied.
type changeQueue struct {
	changes chan replication.Change
	room    *semaphore.Weighted
	// err is set before changes is closed.
	err error
	// spare has been taken from changes, and did not fit in the last batch.
	spare []replication.Change
}

func weightOf(c replication.Change) int64 { return int64(min(c.Bytes, queuedBytes)) }

func (q *changeQueue) fill(ctx context.Context, link *replication.Link) {
	defer close(q.changes)
	for {
		var change replication.Change
		if change, q.err = link.Next(); q.err != nil {
			return
		}
		if q.err = q.room.Acquire(ctx, weightOf(change)); q.err != nil {
			return
		}
		select {
		case q.changes <- change:
		case <-ctx.Done():
		}
	}
}

// take returns a batch of the changes that have arrived, or none after checkInterval. It gives
// the link's error only after all that came before it.
func (q *changeQueue) take() (batch []replication.Change, err error) {
	if batch, q.spare = q.spare, nil; batch == nil {
		select {
		case first, isOpen := <-q.changes:
			if !isOpen {
				return nil, q.err
			}
			q.room.Release(weightOf(first))
			batch = append(batch, first)
		case <-time.After(checkInterval):
			return nil, nil
		}
	}
	for size := batch[0].Size; len(q.changes) > 0 && len(batch) < queuedChanges; {
		next := <-q.changes
		q.room.Release(weightOf(next))
		if size = size.Plus(next.Size); size.Exceeds(batchSize) {
			q.spare = append(q.spare, next)
			break
		}
		batch = append(batch, next)
	}
	return batch, nil
}

// applyChanges returns nil once the cluster has all that the source had at the signal.
func (f *follower) applyChanges(ctx context.Context, link *replication.Link) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := changeQueue{changes: make(chan replication.Change, queuedChanges), room: semaphore.NewWeighted(queuedBytes)}
	go queue.fill(ctx, link)
	linked, lastSent := time.Now(), time.Now()
	for {
		batch, err := queue.take()
		if err != nil {
			return err
		}
		// An empty batch finds out whether the cluster is still following.
		if len(batch) > 0 || time.Since(lastSent) > renewInterval {
			if err := f.apply(ctx, link, batch); err != nil {
				return err
			}
			lastSent = time.Now()
		}
		asOf, stopped := f.lag.AsOf(), f.stopped.Load()
		if asOf.After(linked) {
			f.copies = 0
		}
		switch isSilent := link.Silence() > f.nodes.timeout; {
		case stopped != nil && !asOf.Before(*stopped):
			return f.apply(ctx, link, nil)
		case isSilent && (f.lag.Waiting() > f.nodes.timeout || (stopped != nil && time.Since(*stopped) > f.nodes.timeout)):
			return fmt.Errorf("%w: it has carried nothing for %v", replication.ErrBroken, f.nodes.timeout)
		case stopped != nil && time.Since(*stopped) > f.nodes.timeout && time.Since(linked) > f.nodes.timeout && f.lag.Bytes() == 0:
			return errors.New("it does not answer INFO, so what it has is not known")
		}
	}
}

func (f *follower) apply(ctx context.Context, link *replication.Link, batch []replication.Change) error {
	args, changes := []any{"RAFT.FOLLOW", "APPLY", f.name, f.batches, f.skew.Milliseconds()}, int64(0)
	for _, change := range batch {
		before, age := len(args), f.lag.Age(change)
		for _, command := range change.Commands {
			var err error
			if args, err = f.appendCommand(args, command, age); err != nil {
				return fmt.Errorf("before offset %d of its stream: %w", change.End.Offset, err)
			}
		}
		if len(args) > before {
			changes++
		}
	}
	if changes > 0 || len(batch) == 0 {
		if err := f.send(ctx, args); err != nil {
			return fmt.Errorf("after offset %d of its stream: %w", f.applied.Offset, err)
		}
		f.batches, f.changes = f.batches+1, f.changes+changes
	}
	if len(batch) > 0 {
		f.reach(link, batch[len(batch)-1].End)
	}
	return nil
}

func (f *follower) appendCommand(batch []any, c replication.Command, age time.Duration) ([]any, error) {
	args, err := c.Rewrite(age)
	if len(args) == 0 {
		return batch, err
	}
	db := 0
	if !c.IsGlobal() {
		dbs := c.Databases()
		switch hasOther := slices.ContainsFunc(dbs, func(db int) bool { return !f.takesDatabase(db) }); {
		case hasOther && !f.onlyNamedDB:
			return nil, fmt.Errorf("it has written to database %d, and the databases here are 0 to %d", slices.Max(dbs), limits.Databases-1)
		case !slices.ContainsFunc(dbs, f.takesDatabase):
			return batch, nil
		case hasOther:
			return nil, errCrossesDatabases
		}
		db = dbs[0]
	}
	batch = append(batch, db, len(args))
	for _, arg := range args {
		batch = append(batch, arg)
	}
	return batch, nil
}

// send outlasts an outage of the cluster for as long as the lease may.
func (f *follower) send(ctx context.Context, args []any) error {
	for began := time.Now(); ; {
		_, err := f.nodes.do(ctx, args...)
		switch {
		case errors.Is(err, client.ErrUnavailable) && time.Since(began) < f.lease && f.stopped.Load() == nil:
			f.display.warn("%v", err)
		case isRefusal(err) && strings.HasPrefix(err.Error(), "ERR Protocol error"):
			return fmt.Errorf("%w (%w)", replication.ErrTooLarge, err)
		case isRefusal(err):
			return fmt.Errorf("the cluster says: %w", err)
		default:
			return err
		}
	}
}
