package main

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// clockReading is how far a cluster's clock is ahead of this host's, give or take the doubt.
type clockReading struct{ offset, doubt time.Duration }

func (f *failover) readClock(ctx context.Context) (reading clockReading, err error) {
	err = f.retry(ctx, func(node *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		began := time.Now()
		theirs, err := node.Time(ctx).Result()
		half := time.Since(began) / 2
		reading = clockReading{theirs.Sub(began) - half, half + time.Millisecond} // TIME is rounded down to that
		return err
	})
	return reading, err
}

// aheadOf returns the most that a clock can be ahead of another. It is 0 unless that is surely over
// a second, so that deadlines are kept to the millisecond between clocks that agree.
func (r clockReading) aheadOf(other clockReading) time.Duration {
	lead, doubt := r.offset-other.offset, r.doubt+other.doubt
	if lead-doubt <= time.Second {
		return 0
	}
	return (lead + doubt).Truncate(time.Millisecond) + time.Millisecond
}
