package client

import (
	"context"
	"errors"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// probeEvery is how often a waiter makes sure that its node still serves.
	probeEvery = 400 * time.Millisecond
	// keepAliveEvery is about the longest that a connection in use stays silent.
	// Proxies and firewalls drop those that are idle, often without a word.
	keepAliveEvery = 3 * time.Second
	// openRounds bounds the sockets of a waiter whose attempts are dropped silently.
	// It is more than one, as the place stays with an attempt if the next is lost.
	openRounds = 4
)

// errRefused is ErrHeld from a call's only attempt, which leaves nothing behind.
var errRefused = errors.New("refused")

// queue returns the attempt that was granted. It asks again every few seconds, and
// whenever the client moves to another node or shard. Each attempt takes over the place
// of the one before, which stays open meanwhile: hanging up would give that place away.
func (c *Client) queue(ctx context.Context, r *request, waitEnd time.Time) (*attempt, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	race := c.newRace(context.WithoutCancel(ctx)) // see recall
	defer race.end()
	serving := sched.NewSignal()
	race.running.Go(func() { c.probe(race.ctx, r.names[0], serving) })
	var (
		to               = c.topology.toLock(r.names[0])
		failures         = troubles{}
		started, setback int
		unanswered       int
		latest           bootclock.Instant // attempts that began before it have been replaced
		asked            *node
		changed          <-chan struct{}
		rounds           rounds
		round            = rounds.begin(race.ctx)
		next             = time.After(0)
		timeout          = time.After(max(time.Until(waitEnd), 0) + c.timeout)
	)
	for {
		select {
		case <-next:
			asked, changed = to.preferred()
			next, latest = nil, c.now()
			race.start(round, asked, command(r.acquire(time.Until(waitEnd))...))
			started++
			unanswered++
		case <-changed:
			var preferred *node
			if preferred, changed = to.preferred(); preferred != asked {
				changed, next = nil, time.After(0)
			}
		case <-serving:
			// An attempt that meets an outage is cancelled by its node, and the place
			// with it. So the time to ask again is just after the cluster has answered.
			if next == nil && c.now().Sub(latest) >= keepAliveEvery {
				round, next, setback = rounds.begin(race.ctx), time.After(0), 0
			}
		case a := <-race.finished:
			unanswered--
			switch {
			case a.isAnswered() && !a.isNil():
				return a, a.Err()
			case a.began < latest:
				continue
			case !a.isAnswered():
				failures[a.node] = a.failure()
				to.failed(a)
			case time.Now().Before(waitEnd):
				// An attempt that was held up has taken the place over.
			case started == 1:
				return nil, errRefused
			default:
				return nil, ErrHeld
			}
			changed, next = nil, time.After(backoff(setback/to.size()))
			setback++
		case <-timeout:
			return nil, failures.unavailable()
		case <-race.ctx.Done():
			return nil, context.Cause(race.ctx)
		case <-ctx.Done():
			c.recall(race, r, unanswered)
			return nil, context.Cause(ctx)
		}
	}
}

// recall waits for the attempts of a waiter that has given up. To hang up on one is not
// enough: it could reach its node after the withdrawal, and be granted with nobody to
// release it. One that is in the queue is answered when its place is withdrawn.
func (c *Client) recall(race *race, r *request, unanswered int) {
	ctx, cancel := context.WithTimeout(race.ctx, withdrawTimeout)
	defer cancel()
	for next, tries := time.After(0), 0; unanswered > 0; {
		select {
		case <-race.finished:
			unanswered--
		case <-next:
			c.releaseAll(ctx, r)
			next = time.After(backoff(tries))
			tries++
		case <-ctx.Done():
			return
		}
	}
}

// rounds can hang up the attempts of each of a waiter's last few rounds of asking.
type rounds []context.CancelFunc

// begin returns the context for a new round's attempts, and ends the oldest round.
func (r *rounds) begin(ctx context.Context) context.Context {
	if len(*r) == openRounds {
		(*r)[0]()
		*r = (*r)[1:]
	}
	ctx, cancel := context.WithCancel(ctx)
	*r = append(*r, cancel)
	return ctx
}

// probe keeps the client on a node that can reach the leader, and reports each time
// that it is on one. A node that is paused or cut off closes no connection, so only
// a confirmed read finds it out.
func (c *Client) probe(ctx context.Context, name string, serving sched.Signal) {
	to := c.topology.toLock(name)
	for sched.Sleep(ctx, probeEvery) {
		if !to.servedWithin(probeEvery / 2) {
			_, _ = c.call(ctx, "LOCK.CHECK", name, 0) // even an error reply shows a node that serves
		}
		if to.servedWithin(probeEvery / 2) {
			serving.Raise()
		}
	}
}
