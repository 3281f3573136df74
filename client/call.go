package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// defaultHedgeDelay lets a waiter get past two silent nodes in the 2 s after which
	// the cluster drops a silent node's waiters.
	defaultHedgeDelay = 300 * time.Millisecond

	minBackoff = 10 * time.Millisecond
	maxBackoff = 250 * time.Millisecond
)

// backoff is the pause after a number of failures in a row.
func backoff(failures int) time.Duration {
	ceiling := min(minBackoff<<min(failures, 8), maxBackoff)
	return ceiling/2 + rand.N(ceiling/2)
}

// race is the attempts at one call. A slow one is never given up for a later
// one, since the cluster as a whole may be slow. They all end with the race.
type race struct {
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	finished chan *attempt
}

func (c *Client) newRace(ctx context.Context) *race {
	r := &race{finished: make(chan *attempt)}
	r.ctx, r.cancel = within(ctx, c.life)
	return r
}

// start makes an attempt, under the race's context or one that is derived from it.
func (r *race) start(ctx context.Context, n *node, send exchange) {
	r.running.Go(func() {
		select {
		case r.finished <- n.try(ctx, send):
		case <-r.ctx.Done():
		}
	})
}

func (r *race) end() {
	r.cancel()
	r.running.Wait()
}

// troubles is the latest failure of each node.
type troubles map[*node]error

func (t troubles) unavailable() error {
	var reasons []string
	for _, err := range t {
		reasons = append(reasons, err.Error())
	}
	slices.Sort(reasons)
	if len(reasons) == 0 {
		return fmt.Errorf("%w in time", ErrUnavailable)
	}
	return fmt.Errorf("%w (%s)", ErrUnavailable, strings.Join(reasons, "; "))
}

// retryPolicy says how a call goes from node to node.
type retryPolicy struct {
	// hedgeDelay is how long a node has to answer before the next is asked as well.
	hedgeDelay time.Duration
	// oneRound gives up once every node has failed, unless one is still starting
	// or has no leader yet.
	oneRound bool
}

var defaultPolicy = retryPolicy{hedgeDelay: defaultHedgeDelay}

// answer is the attempt that settled a call.
type answer struct {
	*attempt
	// resent means that another attempt may have taken effect first.
	resent bool
}

// call is retry with the default policy, for a command on one lock.
func (c *Client) call(ctx context.Context, verb, name string, args ...any) (answer, error) {
	return c.retry(ctx, c.topology.toLock(name), defaultPolicy, command(append([]any{verb, name}, args...)...))
}

// retry sends a command that is safe to repeat to one node after another, until
// one answers. An error reply is an error, and nil is not.
func (c *Client) retry(ctx context.Context, to route, p retryPolicy, send exchange) (answer, error) {
	r := c.newRace(ctx)
	defer r.end()
	var (
		failures, asked             = troubles{}, map[*node]int{}
		latest                      *node
		started, failed, redirected int
		next, timeout               = time.After(0), time.After(c.timeout)
	)
	for {
		select {
		case <-next:
			if latest != nil {
				to.doubt(latest)
			}
			nodes := to.nodes()
			latest = slices.MinFunc(nodes, func(a, b *node) int { return asked[a] - asked[b] })
			r.start(r.ctx, latest, send)
			asked[latest]++
			started++
			next = time.After(p.hedgeDelay << min((started-failed-1)/len(nodes), 8))
			if p.oneRound && started >= len(nodes) {
				next = nil
			}
		case a := <-r.finished:
			if a.isAnswered() {
				to.served(a.node)
				settled := answer{a, started-redirected > 1}
				if a.isNil() {
					return settled, nil
				}
				return settled, a.Err()
			}
			failures[a.node] = a.failure()
			failed++
			if a.isRedirected {
				to.follow(a)
				redirected++
			}
			if errors.Is(a.Err(), errNoClusterYet) || errors.Is(a.Err(), endpoint.ErrLoginDropped) || a.isUnapplied() {
				p.oneRound = false
			}
			size := to.size()
			if p.oneRound && failed >= size {
				return answer{}, failures.unavailable()
			}
			if started < size || !p.oneRound {
				next = time.After(backoff(failed / size))
			}
		case <-timeout:
			return answer{}, failures.unavailable()
		case <-r.ctx.Done():
			return answer{}, context.Cause(r.ctx)
		}
	}
}

// once sends a command that is not safe to repeat. It goes on to another node
// only if the command has not left this process, or a node has said that it was not applied.
func (c *Client) once(ctx context.Context, to route, send exchange) (*attempt, error) {
	ctx, cancel := within(ctx, c.life)
	defer cancel()
	deadline := time.Now().Add(c.timeout)
	bounded, stop := context.WithDeadline(ctx, deadline)
	defer stop()
	failures := troubles{}
	for failed := 0; ; failed++ {
		n, _ := to.preferred()
		a := n.try(bounded, send)
		if a.isAnswered() {
			to.served(n)
			return a, nil
		}
		to.failed(a)
		failures[n] = a.failure()
		// The next node will take as long to give up. To cut that try short would turn
		// a sure failure into an unknown outcome.
		hasTime := time.Until(deadline) > c.now().Sub(a.began)+maxBackoff
		switch {
		case a.isUnapplied() && !hasTime:
			return nil, failures.unavailable()
		case a.sent && !a.isUnapplied():
			return nil, fmt.Errorf("%w: %w", ErrUncertain, cmp.Or(context.Cause(bounded), a.failure()))
		case !sched.Sleep(bounded, backoff(failed/to.size())):
			return nil, cmp.Or(context.Cause(ctx), failures.unavailable())
		}
	}
}
