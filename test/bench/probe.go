package main

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// probe is a client that increments a counter of its own, one call at a time, and
// notes what it sees.
type probe struct {
	mu    sync.Mutex
	tally tally
}

type tally struct {
	replies, errors int
	// doubled counts replies that skip a value, and lost those that repeat one.
	doubled, lost int
	// longest is the slowest call since the last call of settle.
	longest time.Duration
}

// startProbe starts a probe that rests between calls, and ends with the run.
func startProbe(r *run, node *harness.Node, rest time.Duration) *probe {
	p, client := &probe{}, node.Client(r)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.count(ctx, client, "probe:"+node.ID, rest) })
	r.Cleanup(func() {
		stop()
		running.Wait()
	})
	return p
}

func (p *probe) count(ctx context.Context, client *redis.Client, key string, rest time.Duration) {
	// A call that failed may have been applied, so it excuses one skipped value.
	var last, failedSince int64
	for ; ctx.Err() == nil; time.Sleep(rest) {
		sent := time.Now()
		counter, err := client.Incr(ctx, key).Result()
		took := time.Since(sent)
		p.mu.Lock()
		p.tally.longest = max(p.tally.longest, took)
		if err != nil {
			p.tally.errors++
			failedSince++
		} else {
			p.tally.replies++
			if counter > last+1+failedSince {
				p.tally.doubled++
			} else if counter <= last {
				p.tally.lost++
			}
			last, failedSince = counter, 0
		}
		p.mu.Unlock()
	}
}

// settle waits until a call sent from now on has succeeded, so that none that is
// in flight goes uncounted. It returns the tally, and starts a new longest.
func (p *probe) settle(r *run) tally {
	goal := p.peek().replies + 2
	for start := time.Now(); p.peek().replies < goal; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > harness.Patience {
			r.Fatalf("the client has had no reply for %v", harness.Patience)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.tally
	p.tally.longest = 0
	return seen
}

func (p *probe) peek() tally {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tally
}

// mustBeClean fails the run for a broken promise, which is more than a bad figure.
func (t tally) mustBeClean(r *run) {
	if t.errors+t.doubled+t.lost > 0 {
		r.Errorf("a client saw %d errors, %d doubled increments and %d lost ones", t.errors, t.doubled, t.lost)
	}
}
