package client

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

const (
	channelPrefix = "__lock__:"
	// missedEvents stands for whatever happened before a subscription began.
	missedEvents = ""
)

// follow reports the events of some locks until ctx ends, from whichever node the
// client is on.
func (c *Client) follow(ctx context.Context, names []string, report func(event string)) {
	channels := make([]string, len(names))
	for i, name := range names {
		channels[i] = channelPrefix + name
	}
	for failed := 0; ; failed++ {
		n, moved := c.preferred()
		stay, leave := context.WithCancel(ctx)
		var listening sync.WaitGroup
		listening.Go(func() {
			defer leave()
			n.listen(stay, channels, report)
		})
		select {
		case <-moved:
			leave()
		case <-stay.Done():
		}
		listening.Wait()
		if !sleep(ctx, backoff(failed)) {
			return
		}
	}
}

// listen reports messages until ctx ends or the connection fails.
func (n *node) listen(ctx context.Context, channels []string, report func(event string)) {
	c, err := n.dial(ctx)
	if err != nil {
		return
	}
	defer c.close()
	defer context.AfterFunc(ctx, c.hangUp)()
	subscription := c.redis.Subscribe(ctx, channels...)
	defer subscription.Close()
	for {
		received, err := subscription.Receive(context.WithoutCancel(ctx))
		if err != nil {
			return
		}
		if message, ok := received.(*redis.Message); ok {
			report(message.Payload)
		} else {
			report(missedEvents)
		}
	}
}
