package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/cmd/latchkey/watchdog"
)

// releasePatience bounds how long the exit waits for the release to be confirmed.
const releasePatience = time.Second

// Exit statuses, as a shell and timeout(1) give them.
const (
	exitTimedOut  = 124
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128 // plus the signal's number
)

func (r *runCommand) Run(g *globals) error {
	// A command that is not there must not take its turn in the queue.
	path, err := exec.LookPath(r.Command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return r.cannotRun(errors.Unwrap(err))
	}
	signals := watchdog.CatchSignals()
	lease, err := r.acquire(g, signals)
	if lease == nil {
		return err
	}
	job, err := watchdog.Start(watchdog.Command{
		Path: path, Args: r.Command, Deadline: lease.Expiry(), Grace: r.grace(), MaxTime: r.MaxTime,
		Env: []string{"LATCHKEY_LOCK=" + r.Name, "LATCHKEY_TOKEN=" + strconv.FormatInt(lease.Token(), 10)},
	})
	if err != nil {
		_ = release(lease, 0) // the first error is the one to tell
		return err
	}
	outcome := supervise(job, lease, signals)
	return r.conclude(outcome, lease, job.Close())
}

// acquire returns no lease, and no error, if the run is to be skipped.
func (r *runCommand) acquire(g *globals, signals <-chan os.Signal) (lease *client.Lease, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		var c *client.Client // lives as long as the program
		if c, err = g.lockClient(ctx); err != nil {
			return
		}
		if lease, err = c.Lock(ctx, r.Name, r.lockOptions()...); errors.Is(err, client.ErrHeld) {
			err = r.refusal(ctx, c)
		}
	}()
	select {
	case <-finished:
		return lease, err
	case s := <-signals:
		cancel()
		if <-finished; lease != nil {
			_ = release(lease, 0) // at worst it runs out
		}
		return nil, diedOf(s.(syscall.Signal), true)
	}
}

// refusal says who has the lock.
func (r *runCommand) refusal(ctx context.Context, c *client.Client) error {
	if r.SkipIfHeld {
		return nil
	}
	info, _ := c.Info(ctx, r.Name) // the refusal stands without it
	if len(info.Holders) == 0 {
		return exitError{exitHeld, fmt.Errorf("lock %q was not free", r.Name)}
	}
	first := info.Holders[0]
	who := fmt.Sprintf("%q", first.Owner)
	if first.Note != "" {
		who = fmt.Sprintf("%q", first.Note)
	}
	who += fmt.Sprintf(" (for %s, token %d)", roughly(first.Held), first.Token)
	if others := len(info.Holders) - 1; others > 0 {
		who += fmt.Sprintf(" and %d more", others)
	}
	if len(info.Waiters) > 0 {
		who += fmt.Sprintf(", with %d waiting", len(info.Waiters))
	}
	return exitError{exitHeld, fmt.Errorf("lock %q is held by %s", r.Name, who)}
}

// supervise keeps the watchdog told until the command is dead.
func supervise(job *watchdog.Job, lease *client.Lease, signals <-chan os.Signal) watchdog.Outcome {
	for lost := lease.Context().Done(); ; {
		select {
		case outcome := <-job.Done():
			return outcome
		case <-lease.Renewed():
			job.Extend(lease.Expiry())
		case <-lost:
			lost = nil
			job.Stop()
		case s := <-signals:
			job.Relay(s.(syscall.Signal))
		}
	}
}

// conclude releases the lock, and turns the outcome into an exit status.
func (r *runCommand) conclude(outcome watchdog.Outcome, lease *client.Lease, interrupted bool) error {
	if len(outcome.Survivors) > 0 {
		return exitError{exitLost, fmt.Errorf("giving up lock %q, but processes %v could not be killed and may still be at work", r.Name, outcome.Survivors)}
	}
	err := release(lease, r.restOfHold(outcome))
	// A lease that merely ran out after the command had ended did no harm.
	broken := errors.Is(err, client.ErrLost) && time.Now().Before(lease.Expiry())
	switch {
	case broken:
		return exitError{exitLost, fmt.Errorf("lost lock %q while the command ran: it was broken", r.Name)}
	case outcome.Unwatched && !errors.Is(err, client.ErrLost):
		return exitError{exitLost, fmt.Errorf("gave up lock %q and killed the command, since its watchdog had died", r.Name)}
	case outcome.Stopped:
		return exitError{exitLost, fmt.Errorf("lost lock %q and stopped the command: the lease could not be renewed in time", r.Name)}
	case err != nil && !errors.Is(err, client.ErrLost):
		warn("the release of lock %q is not confirmed, so it may stay held for up to %v: %v", r.Name, roughly(max(r.TTL, r.restOfHold(outcome))), err)
	}
	switch {
	case outcome.TimedOut:
		return exitError{exitTimedOut, fmt.Errorf("stopped the command under lock %q, since it ran past its --max-time of %v", r.Name, r.MaxTime)}
	case outcome.StartError != 0:
		return r.cannotRun(outcome.StartError)
	case outcome.Signal != 0:
		return diedOf(outcome.Signal, interrupted)
	}
	return exitError{status: outcome.Status}
}

// restOfHold is how much longer the lock must stay taken. If the command never began,
// another machine may as well run it.
func (r *runCommand) restOfHold(outcome watchdog.Outcome) time.Duration {
	if outcome.Began.IsZero() {
		return 0
	}
	return r.holdAtLeast() - time.Since(outcome.Began)
}

func release(lease *client.Lease, after time.Duration) error {
	lost := context.Cause(lease.Context())
	released := make(chan error, 1)
	go func() { released <- lease.UnlockAfter(after) }()
	select {
	case err := <-released:
		return err
	case <-time.After(releasePatience):
		return cmp.Or(lost, client.ErrUnavailable)
	}
}

func (r *runCommand) cannotRun(why error) error {
	status := exitCannotRun
	if errors.Is(why, exec.ErrNotFound) || errors.Is(why, fs.ErrNotExist) {
		status = exitNotFound
	}
	return exitError{status, fmt.Errorf("cannot run %q: %w", r.Command[0], why)}
}

// diedOf reports a death by signal. After Ctrl-C a shell stops its script only if
// its child was killed by SIGINT, so then this process must be too.
func diedOf(s syscall.Signal, interrupted bool) error {
	if s == syscall.SIGINT && interrupted {
		signal.Reset(s)
		_ = syscall.Kill(os.Getpid(), s)
		time.Sleep(time.Second) // another thread may be the one to get it
	}
	return exitError{status: exitSignalled + int(s)}
}
