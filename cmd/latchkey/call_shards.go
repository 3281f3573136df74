package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/resp"
)

// errRedirected marks the failure of a node that MOVED has named. Its shard may soon have another master.
var errRedirected = errors.New("redirected")

// redirection returns the address in a shard's MOVED. Elsewhere only a script can give that error.
func redirection(conn *plainConn, err error) (address string, isMoved bool) {
	if !redis.HasErrorPrefix(err, "MOVED ") {
		return "", false
	}
	words := strings.Fields(err.Error())
	conn.socket.patience = surveyPatience
	hello, _ := conn.do("HELLO", "3") // with no answer, the error stands
	for field := range slices.Chunk(hello.Items, 2) {
		if field[0].Text == "mode" && field[len(field)-1].Text == "cluster" && len(words) == 3 {
			return words[2], true
		}
	}
	return "", false
}

// runOnAllShards does not stop at a shard that fails, since the others may have applied the command already.
func (c *callCommand) runOnAllShards(ctx context.Context, g *globals) error {
	groups, err := patiently(ctx, g, g.surveyShards)
	if err != nil {
		return err
	}
	if groups[0].shard == "" {
		c.AllShards = false
		return c.Run(ctx, g)
	}
	replies, failures := onEach(groups, func(gr group) (resp.Value, error) {
		endpoints, err := gr.endpoints()
		if err != nil {
			return resp.Value{}, err
		}
		_, reply, err := c.send(ctx, g, endpoints)
		return reply, err
	})
	var failed []error
	for i, gr := range groups {
		if failures[i] != nil {
			warn("%v", failures[i])
			failed = append(failed, failures[i])
			continue
		}
		fmt.Printf("# shard %s\n", gr.shard)
		if err := c.print(replies[i]); err != nil {
			return err
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return exitError{statusOfFailures(failed, len(groups)), fmt.Errorf("the command failed on %d of %d shards", len(failed), len(groups))}
}

// statusOfFailures keeps the promise of exitUnavailable, that the command was applied nowhere.
func statusOfFailures(failed []error, shards int) int {
	switch {
	case slices.ContainsFunc(failed, func(err error) bool { return errors.As(err, new(exitError)) }):
		return exitUnknownOutcome
	case len(failed) == shards && !slices.ContainsFunc(failed, isRefusal):
		return exitUnavailable
	}
	return 1
}
