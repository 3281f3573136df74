package client

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	channelPrefix = "__lock__:"
	// missedEvents stands for whatever happened before a subscription began.
	missedEvents = ""
)

// follow reports the events of some locks until ctx ends, from whichever node the
// client is on for them. A shard hangs up when they leave it.
func (c *Client) follow(ctx context.Context, names []string, report func(event string)) {
	channels := make([]string, len(names))
	for i, name := range names {
		channels[i] = channelPrefix + name
	}
	to := c.topology.toLock(names[0])
	for failed := 0; ; failed++ {
		n, changed := to.preferred()
		stay, leave := context.WithCancel(ctx)
		var listening sync.WaitGroup
		listening.Go(func() {
			defer leave()
			n.listen(stay, channels, report)
		})
		for preferred := n; preferred == n && stay.Err() == nil; preferred, changed = to.preferred() {
			select {
			case <-changed:
			case <-stay.Done():
			}
		}
		leave()
		listening.Wait()
		if !sched.Sleep(ctx, backoff(failed)) {
			return
		}
	}
}

// listen reports messages until ctx ends or the connection fails. A ping keeps a
// quiet connection from being dropped, and finds out if it has been.
func (n *node) listen(ctx context.Context, channels []string, report func(event string)) {
	c, err := n.dial(ctx)
	if err != nil {
		return
	}
	defer c.close()
	defer context.AfterFunc(ctx, c.hangUp)()
	subscription := c.redis.Subscribe(ctx, channels...)
	defer subscription.Close()
	for pinged := false; ; {
		received, err := subscription.ReceiveTimeout(context.WithoutCancel(ctx), keepAliveEvery)
		if errors.Is(err, os.ErrDeadlineExceeded) && !pinged {
			pinged, err = true, subscription.Ping(ctx)
		} else {
			pinged = false
		}
		if err != nil {
			return
		}
		switch received := received.(type) {
		case *redis.Message:
			report(received.Payload)
		case *redis.Subscription:
			report(missedEvents)
		}
	}
}
