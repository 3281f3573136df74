package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/cmd/latchkey/replication"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

const (
	// shortestLease is how long the cluster stays read-only after the tool is killed.
	shortestLease = 30 * time.Second
	renewInterval = 2 * time.Second
	redialPause   = 200 * time.Millisecond
	// mostCopies bounds the copies in a row that never catch up. Each costs the source a fork.
	mostCopies = 3
)

// follower keeps the cluster in step with a source, as that server's replica.
//
// A copy is staged and swapped in as a restore is. From then on the cluster refuses its clients'
// writes and lets no key expire, so it changes only as the source does. The changes go in numbered
// batches. The cluster applies each number once, so a batch is simply sent until it is acknowledged.
type follower struct {
	*importer
	source *source
	// name is that of the import in the cluster, and mode that of the first restore.
	name, mode string
	lease      time.Duration
	// stopped is the time of the first signal, after which the follower only catches up.
	stopped atomic.Pointer[time.Time]

	// applied is the zero Position while a copy is needed.
	applied          replication.Position
	hasBegun         bool
	batches, changes int64
	copies           int
	lag              replication.Lag
	display          lagDisplay
}

func (i *importer) follow(stop context.Context, replaces bool) error {
	f := &follower{
		importer: i, source: i.sources[0].unchecked(), name: rand.Text(), mode: "IFEMPTY",
		lease: max(shortestLease, 3*i.nodes.timeout),
	}
	if replaces {
		f.mode = "REPLACE"
	}
	if err := i.checkFollowing(stop); err != nil {
		return fmt.Errorf("nothing was imported: %w", err)
	}
	ctx, cancel := untilInterruptedAgain(stop)
	defer cancel()
	go f.keepRenewing(ctx, *f.nodes)
	stopping, noted := context.WithCancel(ctx)
	defer noted()
	context.AfterFunc(stop, func() {
		f.stopped.Store(new(time.Now()))
		f.display.warn("taking what %s has by now. Another signal gives up", f.source.Addr)
		noted()
	})
	go f.keepMeasuring(ctx, stopping)
	go f.keepShowing(ctx)
	err := f.run(ctx)
	f.display.hide()
	return f.end(context.WithoutCancel(ctx), err)
}

// checkFollowing finds out that the cluster cannot follow before the source has made a copy.
func (i *importer) checkFollowing(ctx context.Context) error {
	_, err := i.nodes.do(ctx, "RAFT.FOLLOW", "END", rand.Text())
	if redis.HasErrorPrefix(err, "unknown command") {
		return errors.New("--follow needs a cluster at level 2: upgrade it, or import without --follow")
	}
	return err
}

// end hands the cluster back to its clients. It does so after any failure, since the step that
// began the import may have been applied without a reply.
func (f *follower) end(ctx context.Context, failure error) error {
	var endErr error
	if !errors.Is(failure, client.ErrUnavailable) {
		_, endErr = f.nodes.do(ctx, "RAFT.FOLLOW", "END", f.name)
	}
	switch {
	case failure != nil && !f.hasBegun && !errors.Is(failure, errOutcomeUnknown):
		return fmt.Errorf("nothing was imported: %w", failure)
	case failure != nil:
		return fmt.Errorf("the cluster is NOT in step with %s: %w. It holds an earlier state of that server. To start again, give --replace",
			f.source.Addr, failure)
	case endErr != nil:
		return fmt.Errorf("the cluster has all of %s, but may refuse writes for %v more: %w", f.source.Addr, f.lease, endErr)
	}
	_, err := fmt.Printf("Imported %s from %s, and then %s. The cluster has all that it had at the signal, and takes writes.\n",
		f.tally, f.source.Addr, counted(f.changes, "change", "changes"))
	return err
}

// run goes from link to link. Like a replica it waits for a source that is away for any time,
// but not if it has nothing yet, or has been told to stop.
func (f *follower) run(ctx context.Context) error {
	var downSince time.Time
	for {
		link, err := replication.Dial(ctx, f.source.Endpoint, f.nodes.timeout, f.applied)
		if err == nil {
			downSince = time.Time{}
			err = f.followLink(ctx, link)
			link.Close()
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, replication.ErrTooLarge), errors.Is(err, errCrossesDatabases):
			f.applied = replication.Position{}
		case !errors.Is(err, replication.ErrBroken):
			return f.source.explain(err)
		}
		switch {
		case f.copies >= mostCopies && f.applied.History == "":
			return f.neverCaughtUp(err)
		case downSince.IsZero():
			downSince = time.Now()
			f.display.warn("%v", f.source.failed(err))
		case (!f.hasBegun || f.stopped.Load() != nil) && time.Since(downSince) > f.nodes.timeout:
			return f.source.failed(err)
		}
		time.Sleep(redialPause)
	}
}

func (f *follower) neverCaughtUp(cause error) error {
	return fmt.Errorf("%d copies in a row have not caught up (%w). If the source drops the link, raise its "+
		"client-output-buffer-limit for replicas and its repl-backlog-size", f.copies, cause)
}

// explain names the other way in, if that would help.
func (s *source) explain(err error) error {
	if errors.Is(err, replication.ErrForbidden) {
		return fmt.Errorf("%w. Allow PSYNC and REPLCONF, or stop the writers and run a plain latchkey import, without --follow", s.failed(err))
	}
	return fmt.Errorf("following %s: %w", s.Addr, err)
}

// followLink returns nil once it has been told to stop and has caught up.
func (f *follower) followLink(ctx context.Context, link *replication.Link) error {
	switch {
	case link.HasCopy && f.copies >= mostCopies:
		return f.neverCaughtUp(errors.New("it no longer has the changes since the last"))
	case link.HasCopy:
		if err := f.takeCopy(ctx, link); err != nil {
			return err
		}
	default:
		f.display.warn("the link to %s is back, and nothing was missed", f.source.Addr)
	}
	f.reach(link, link.Position())
	return f.applyChanges(ctx, link)
}

func (f *follower) takeCopy(ctx context.Context, link *replication.Link) (err error) {
	f.display.hide()
	if f.hasBegun {
		warn("copying %s afresh. Until that is done the cluster keeps what it has", f.source.Addr)
	}
	f.applied, f.tally, f.changes = replication.Position{}, tally{}, 0
	f.copies++
	f.lag.Reach(replication.Position{History: link.Position().History, Offset: -1}) // nothing of it yet
	if f.skew, err = f.skewFrom(ctx, f.source); err != nil {
		return err
	}
	mode, commit := f.mode, []any{"RAFT.FOLLOW", "BEGIN", f.name, f.lease.Milliseconds()}
	if f.hasBegun {
		mode, commit = "REPLACE", []any{"RAFT.FOLLOW", "RECOPY", f.name}
	}
	// The source may take minutes to begin, and a restore that is idle for so long is dropped.
	if err := link.AwaitCopy(); err != nil {
		return err
	}
	err = f.stageAll(ctx, mode, commit, func(to destination) error {
		return link.ReadCopy(func(file *rdb.File, size int64) error { return f.newLoader(ctx, file, size, to).load() })
	})
	if redis.HasErrorPrefix(err, "NOTEMPTY") {
		return errors.New("the cluster has keys or functions. Give --replace to end with exactly the source's")
	} else if err != nil {
		return err
	}
	f.hasBegun = true
	_, err = fmt.Printf("Copied %s from %s. Following it, and refusing other writes: press Ctrl-C to finish.\n", f.tally, f.source.Addr)
	f.display.show()
	return err
}

func (f *follower) reach(link *replication.Link, p replication.Position) {
	f.applied = p
	f.lag.Reach(p)
	link.Acknowledge(p.Offset)
}

// keepRenewing leaves failures to the next batch, which meets them too.
func (f *follower) keepRenewing(ctx context.Context, nodes failover) {
	for sleep(ctx, renewInterval) {
		_, _ = nodes.do(ctx, "RAFT.FOLLOW", "RENEW", f.name)
	}
}

// sleep reports false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// untilInterruptedAgain returns a context that ends at a signal after the one that ends first.
func untilInterruptedAgain(first context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	context.AfterFunc(first, func() {
		context.AfterFunc(untilInterrupted(), func() { cancel(errors.New("it was interrupted twice")) })
	})
	return ctx, func() { cancel(nil) }
}
