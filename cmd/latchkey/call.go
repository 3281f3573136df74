package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/term"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/resp"
)

// exitUnknownOutcome is the status for a command that may have been applied.
const exitUnknownOutcome = exitLost

type callCommand struct {
	DB        *int     `name:"db" placeholder:"N" help:"The database. Default: that of --addr, or 0."`
	Raw       bool     `help:"Print strings byte for byte, even those that could drive a terminal."`
	AllShards bool     `help:"Send it to every shard, as to change a user, a setting or a function."`
	Command   []string `arg:"" passthrough:"partial" help:"The command and its arguments. Flags go before it."`
}

func (*callCommand) Help() string {
	return `Sends the command to the first node that takes it, and waits for as long as it blocks. On a terminal the
reply is shown with its types. Elsewhere each value is a line, and nil an empty one. After SUBSCRIBE or
MONITOR it goes on printing until it is interrupted. On shards it follows MOVED.

The exit status is 0 for a reply, nil too, and 1 for an error. It is 69 if no node took the command, and
70 if it may or may not have been applied. Such a command is never sent again.

With --all-shards each reply follows a line that names its shard. A shard that fails does not stop the
others, so status 1 may mean that some have applied the command.`
}

// Validate is called by kong.
func (c *callCommand) Validate() error {
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if len(c.Command) == 0 {
		return errors.New("expected a command, as in: latchkey call GET greeting")
	}
	if c.AllShards && c.goesOn() {
		return fmt.Errorf("--all-shards is for a command with one reply, unlike %s", strings.ToUpper(c.Command[0]))
	}
	return nil
}

func (c *callCommand) goesOn() bool {
	return slices.Contains([]string{"SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "MONITOR"}, strings.ToUpper(c.Command[0]))
}

func (c *callCommand) Run(ctx context.Context, g *globals) error {
	if c.AllShards {
		return c.runOnAllShards(ctx, g)
	}
	endpoints, err := g.endpoints()
	if err != nil {
		return err
	}
	conn, reply, err := c.send(ctx, g, endpoints)
	if redis.HasErrorPrefix(err, "CROSSSLOT ") {
		return fmt.Errorf("%w (on shards, the keys and locks of one command need the same {tag} in their names)", err)
	} else if err != nil {
		return err
	}
	for {
		if err := c.print(reply); err != nil || !c.goesOn() {
			return err
		}
		if reply, err = conn.receive(); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w (the connection has ended: %w)", client.ErrUnavailable, err)
		}
	}
}

func (c *callCommand) print(reply resp.Value) error {
	var text strings.Builder
	switch {
	case c.Raw:
		writeValues(&text, reply, func(raw string) string { return raw })
	case term.IsTerminal(int(os.Stdout.Fd())):
		writeTyped(&text, reply, "")
	default:
		writeValues(&text, reply, printable)
	}
	_, err := os.Stdout.WriteString(text.String())
	return err
}

// send tries one node after another, for as long as the command is sure not to have been applied.
func (c *callCommand) send(ctx context.Context, g *globals, endpoints []endpoint.Endpoint) (*plainConn, resp.Value, error) {
	db := *cmp.Or(c.DB, &endpoints[0].DB)
	mayPass := func(err error) bool { return isSlow(err) || (errors.Is(err, errRedirected) && isOutage(err)) }
	for began := time.Now(); ; time.Sleep(retryPause) {
		var failures nodeErrors
		for _, e := range endpoints {
			conn, reply, err := c.sendThrough(ctx, e, db, min(g.Timeout, surveyPatience))
			if conn != nil {
				return conn, reply, err
			}
			failures = append(failures, fmt.Errorf("%s: %w", e.Addr, err))
		}
		if !slices.ContainsFunc(failures, mayPass) || ctx.Err() != nil || time.Since(began) > g.Timeout {
			return nil, resp.Value{}, fmt.Errorf("%w (%w)", client.ErrUnavailable, failures)
		}
	}
}

// sendThrough follows MOVED, but to no node twice. It returns no connection if the command may be sent again.
func (c *callCommand) sendThrough(ctx context.Context, e endpoint.Endpoint, db int, patience time.Duration) (*plainConn, resp.Value, error) {
	for asked := []string{e.Addr}; ; asked = append(asked, e.Addr) {
		conn, err := dialRESP3(ctx, e, patience)
		if err == nil {
			var reply resp.Value
			reply, err = c.sendOn(conn, db)
			if next, isMoved := redirection(conn, err); isMoved && !c.AllShards && !slices.Contains(asked, next) {
				conn.close()
				e.Addr = next
				continue
			}
			if err == nil || isRefusal(err) || errors.As(err, new(exitError)) {
				return conn, reply, err
			}
			conn.close()
		}
		if len(asked) > 1 {
			err = fmt.Errorf("%w to %s: %w", errRedirected, e.Addr, err)
		}
		return nil, resp.Value{}, err
	}
}

// dialRESP3 also finds out whether the node answers at all, before anything is at stake.
func dialRESP3(ctx context.Context, e endpoint.Endpoint, patience time.Duration) (*plainConn, error) {
	conn, err := dialPlain(ctx, e, patience)
	if err != nil {
		return nil, err
	}
	if _, err = conn.do("HELLO", "3"); err == nil {
		return conn, nil
	}
	conn.close()
	if redis.HasErrorPrefix(err, "NOAUTH") {
		return nil, errors.New("NOAUTH it needs a password: give --password-file")
	}
	return nil, e.ExplainHandshake(ctx, err)
}

// sendOn returns an exitError if the outcome is not known.
func (c *callCommand) sendOn(conn *plainConn, db int) (resp.Value, error) {
	if db != 0 {
		if reply, err := conn.do("SELECT", strconv.Itoa(db)); err != nil {
			return reply, err
		}
	}
	conn.socket.patience = 0
	reply, err := conn.do(c.Command...)
	if err != nil && (reply.Type != '-' || redis.HasErrorPrefix(err, "UNCERTAIN")) {
		err = exitError{exitUnknownOutcome, fmt.Errorf("the command was sent, and may or may not have been applied: %w", err)}
	}
	return reply, err
}
