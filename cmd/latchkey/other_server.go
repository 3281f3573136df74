package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
)

// parseOtherServer reads the address of the Redis of an import or an export, and the files of
// its flags. Those begin with its role, which is source or target.
func parseOtherServer(role, address, passwordFile, tlsCA string) (e endpoint.Endpoint, namesDB bool, err error) {
	defaults, err := (&globals{PasswordFile: passwordFile, TLSCA: tlsCA}).defaults()
	if err != nil {
		return e, false, errors.New(strings.Replace(err.Error(), "--", "--"+role+"-", 1))
	}
	endpoints, err := endpoint.ParseAll([]string{address}, defaults)
	if err != nil {
		return e, false, exitError{exitUsage, fmt.Errorf("the %s: %w", role, err)}
	}
	parsed, err := url.Parse(strings.TrimSpace(address))
	return endpoints[0], err == nil && strings.Trim(parsed.Path, "/") != "", nil
}

// explainLogin names the flag for the other server's password, since --password-file is the cluster's.
func explainLogin(role string, err error) error {
	if strings.Contains(err.Error(), "NOAUTH") {
		return fmt.Errorf("it needs a password, in its URL or by --%s-password-file: %w", role, err)
	}
	return err
}

// aheadOf returns how far the cluster's clock is ahead of another server's. It is 0 for clocks that
// agree, so that deadlines are then kept to the millisecond, and for a server that does not tell the time.
func (f *failover) aheadOf(ctx context.Context, addr string, theirClock func(context.Context) (time.Time, error)) (skew time.Duration, err error) {
	err = f.retry(ctx, func(node *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		began := time.Now()
		theirs, theirErr := theirClock(ctx)
		ours, err := node.Time(ctx).Result()
		if err == nil && theirErr == nil && ours.Sub(theirs).Abs() > time.Second+time.Since(began) {
			skew = ours.Sub(theirs)
			warn("the cluster's clock differs from that of %s by %v: deadlines are moved by as much", addr, skew.Round(time.Second))
		}
		return err
	})
	return skew, err
}
