package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
)

const retryPause = 50 * time.Millisecond

// failover runs work that is safe to repeat on whichever member will take it.
type failover struct {
	members []member
	current int
	timeout time.Duration
}

func (g *globals) failover(ctx context.Context) (*failover, error) {
	members, err := g.surveyPatiently(ctx)
	if err != nil {
		return nil, err
	}
	return newFailover(members, g.Timeout)
}

func (g *globals) surveyPatiently(ctx context.Context) ([]member, error) {
	return patiently(ctx, g, g.survey)
}

// patiently has a survey wait out an election. With no leader a node cannot check the login
// of any user but the default one.
func patiently[T any](ctx context.Context, g *globals, survey func(context.Context) (T, error)) (T, error) {
	for began := time.Now(); ; time.Sleep(retryPause) {
		found, err := survey(ctx)
		var failures nodeErrors
		if !errors.As(err, &failures) || !slices.ContainsFunc(failures, isSlow) || ctx.Err() != nil || time.Since(began) > g.Timeout {
			return found, err
		}
	}
}

// newFailover begins with a follower, to spare the leader.
func newFailover(members []member, timeout time.Duration) (*failover, error) {
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.err != nil })
	if len(members) == 0 {
		return nil, fmt.Errorf("%w (no member of the cluster answers)", client.ErrUnavailable)
	}
	follower := slices.IndexFunc(members, func(m member) bool { return m.info["raft_role"] == "follower" })
	return &failover{members: members, current: max(follower, 0), timeout: timeout}, nil
}

// retry tries one member after another for as long as there is an outage, up to
// the timeout. The work must bound its own calls.
func (f *failover) retry(ctx context.Context, work func(*redis.Client) error) error {
	var firstFailure time.Time
	for {
		m := f.members[f.current]
		err := work(m.redis)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !isOutage(err):
			return err
		case firstFailure.IsZero():
			firstFailure = time.Now()
		case time.Since(firstFailure) > f.timeout:
			return fmt.Errorf("%w (%s: %w)", client.ErrUnavailable, m.id, err)
		}
		f.current = (f.current + 1) % len(f.members)
		time.Sleep(retryPause)
	}
}

// do is retry for one command.
func (f *failover) do(ctx context.Context, args ...any) (reply *redis.Cmd, err error) {
	err = f.retry(ctx, func(c *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		reply = c.Do(ctx, args...)
		return reply.Err()
	})
	return reply, err
}

// currentInfo returns the fields of an INFO that counts every acknowledged write.
func (f *failover) currentInfo(ctx context.Context) (info map[string]string, err error) {
	err = f.retry(ctx, func(c *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		// TIME is a confirmed read, after which INFO is up to date.
		if err := c.Time(ctx).Err(); err != nil {
			return err
		}
		text, err := c.Info(ctx).Result()
		info = endpoint.ParseInfo(text)
		return err
	})
	return info, err
}

// isOutage reports whether another node, or a later try, may do better.
func isOutage(err error) bool {
	return redis.HasErrorPrefix(err, "TRYAGAIN") || redis.HasErrorPrefix(err, "UNCERTAIN") || errors.As(err, new(*net.OpError)) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

// isSlow tells a node that may yet answer from one that has refused.
func isSlow(err error) bool {
	return redis.HasErrorPrefix(err, "TRYAGAIN") || errors.Is(err, endpoint.ErrLoginDropped) ||
		errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// isRefusal reports whether a server has answered, and said no.
func isRefusal(err error) bool { return errors.As(err, new(redis.Error)) && !isOutage(err) }
