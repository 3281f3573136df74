package client

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// recheckEvery bounds how long an observer trusts a node that says nothing.
const recheckEvery = time.Second

// Election chooses one leader among the processes that campaign under its name.
// It is an exclusive lock, whose note says who leads.
type Election struct {
	client  *Client
	name    string
	options []LockOption
}

// Leader is who leads. The zero Leader means that nobody does.
type Leader struct {
	// Value is what the leader campaigned with, such as its address.
	Value string
	// Token is higher for each new leader.
	Token int64
}

// Leadership is the lease of an elected leader, which leads until its Context ends.
type Leadership struct{ *Lease }

// Resign hands over to the candidate that has waited longest.
func (l Leadership) Resign() error { return l.Unlock() }

// Election returns the election of a name. The options, such as TTL, apply to
// each campaign.
func (c *Client) Election(name string, options ...LockOption) *Election {
	return &Election{client: c, name: name, options: slices.Clone(options)}
}

// Campaign waits until this process leads, or ctx ends.
func (e *Election) Campaign(ctx context.Context, value string) (Leadership, error) {
	lease, err := e.client.Lock(ctx, e.name, slices.Concat(e.options, []LockOption{Note(value), WatchBreaks()})...)
	return Leadership{lease}, err
}

// Leader returns who leads now.
func (e *Election) Leader(ctx context.Context) (Leader, error) {
	info, err := e.client.Info(ctx, e.name)
	if err != nil || len(info.Holders) == 0 {
		return Leader{}, err
	}
	return Leader{Value: info.Holders[0].Note, Token: info.Holders[0].Token}, nil
}

// Observe yields who leads now, and then each change, until ctx ends or the client
// is closed. It waits out outages, and may skip a leader that is soon replaced.
func (e *Election) Observe(ctx context.Context) iter.Seq[Leader] {
	return func(yield func(Leader) bool) {
		var following sync.WaitGroup
		defer following.Wait()
		ctx, cancel := within(ctx, e.client.life)
		defer cancel()
		changed := sched.NewSignal()
		following.Go(func() { e.client.follow(ctx, []string{e.name}, func(string) { changed.Raise() }) })

		for last := (Leader{Token: -1}); ctx.Err() == nil; {
			if leader, err := e.Leader(ctx); err == nil && leader != last {
				if last = leader; !yield(leader) {
					return
				}
			}
			select {
			case <-ctx.Done():
			case <-changed:
			case <-time.After(recheckEvery):
			}
		}
	}
}
