package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// cronSkew is how far apart the machines that share a crontab may start a job. It is
// under a minute, so that the next run is not skipped.
const cronSkew = 30 * time.Second

type runCommand struct {
	Name    string   `arg:"" help:"The lock."`
	Command []string `arg:"" help:"The command and its arguments, after --."`

	TTL         time.Duration  `default:"10s" help:"The lease: how long the lock stays taken if this machine dies, or --hold-at-least if that ends later. It is renewed for as long as the command runs."`
	Wait        waitFlag       `default:"0s" help:"How long to queue for the lock, or 'forever'."`
	SkipIfHeld  bool           `help:"If the lock is not had, say nothing and exit 0."`
	HoldAtLeast *time.Duration `placeholder:"30s" help:"Leave the lock taken until this long after the command began, so that a machine that starts later does not run it again. latchkey still exits with the command. Default: 30s with --skip-if-held, else 0."`
	MaxTime     time.Duration  `placeholder:"D" help:"Stop the command after this long, as when the lock is lost, and exit 124. Time in the queue does not count. Default: 0, for no limit."`
	Shared      bool           `xor:"mode" help:"Share the lock with other --shared holders."`
	Limit       *int           `xor:"mode" placeholder:"N" help:"Let up to N hold the lock at once. All must give the same N."`
	Grace       *time.Duration `placeholder:"1s" help:"The time from SIGTERM to SIGKILL if the lock is lost or --max-time is up: at most a third of --ttl. Default: a tenth of it, and 1s at most."`
	Note        string         `placeholder:"TEXT" help:"What others are told of this holder. Default: the host, the pid and the command's name."`
}

func (*runCommand) Help() string {
	return `The command gets LATCHKEY_LOCK and LATCHKEY_TOKEN, the terminal and the signals. If the lease
cannot be renewed, the command and its children get SIGTERM and then SIGKILL, and are dead before it
can end, even if latchkey itself is killed or stopped. The same happens as soon as the lock is broken.

    latchkey run backup --skip-if-held -- ./backup.sh
    latchkey run migrate --wait 5m --max-time 1h -- make migrate
    latchkey run builds --limit 3 --wait forever -- make

The exit status is the command's, or 128 plus the signal that killed it, or:

    64   the flags are wrong
    69   no node is available
    70   the lock was lost
    75   the lock was not had
    124  the command was stopped at --max-time
    126  the command cannot be run
    127  the command was not found`
}

// waitFlag is a duration, or "forever".
type waitFlag time.Duration

func (w *waitFlag) Decode(ctx *kong.DecodeContext) error {
	text := ctx.Scan.Pop().String()
	if strings.EqualFold(text, "forever") {
		*w = math.MaxInt64
		return nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return fmt.Errorf("expected a duration such as 30s or 5m, or 'forever', but got %q", text)
	}
	*w = waitFlag(wait)
	return nil
}

// AfterApply is called by kong.
func (r *runCommand) AfterApply(call *kong.Context) error {
	// Without this, an unset variable would make the command's name the lock's.
	dashes := slices.Index(call.Args, "--")
	if dashes < 0 || len(call.Args[dashes+1:]) != len(r.Command) {
		return errors.New("expected one lock name, then --, then the command")
	}
	switch {
	case r.Name == "" || len(r.Name) > limits.LockTextBytes:
		return fmt.Errorf("the lock's name must be from 1 to %d bytes long", limits.LockTextBytes)
	case len(r.Note) > limits.LockTextBytes:
		return fmt.Errorf("--note must be at most %d bytes long", limits.LockTextBytes)
	case r.TTL < client.MinTTL || r.TTL.Milliseconds() > limits.LeaseMillis:
		return fmt.Errorf("--ttl is %v: it must be from %v to 10 years", r.TTL, client.MinTTL)
	case r.holdAtLeast() < 0 || r.holdAtLeast().Milliseconds() > limits.LeaseMillis:
		return fmt.Errorf("--hold-at-least is %v: it must be from 0 to 10 years", r.holdAtLeast())
	case r.MaxTime < 0 || r.MaxTime.Milliseconds() > limits.LeaseMillis:
		return fmt.Errorf("--max-time is %v: it must be from 0, for no limit, to 10 years", r.MaxTime)
	case r.Limit != nil && *r.Limit < 1:
		return fmt.Errorf("--limit is %d: it must be at least 1", *r.Limit)
	case r.grace() < 0 || r.grace() > r.TTL/3:
		return fmt.Errorf("--grace is %v: it must be from 0 to a third of --ttl, since it is taken out of the lease", r.grace())
	}
	return nil
}

func (r *runCommand) grace() time.Duration {
	if r.Grace != nil {
		return *r.Grace
	}
	return min(r.TTL/10, time.Second)
}

func (r *runCommand) holdAtLeast() time.Duration {
	switch {
	case r.HoldAtLeast != nil:
		return *r.HoldAtLeast
	case r.SkipIfHeld:
		return cronSkew
	}
	return 0
}

func (r *runCommand) lockOptions() []client.LockOption {
	// The command's arguments stay out of the note: they may be secret.
	host, _ := os.Hostname()
	note := cmp.Or(r.Note, fmt.Sprintf("%s pid %d: %s", host, os.Getpid(), filepath.Base(r.Command[0])))
	options := []client.LockOption{
		client.TTL(r.TTL), client.FirstTTL(r.holdAtLeast()), client.Wait(time.Duration(r.Wait)), client.Note(note), client.WatchBreaks(),
	}
	switch {
	case r.Shared:
		return append(options, client.Shared())
	case r.Limit != nil:
		return append(options, client.Limit(*r.Limit))
	}
	return options
}
