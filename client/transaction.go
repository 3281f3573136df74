package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// connectionCommands would end a transaction early, so that the rest of it ran
// unguarded, or change a connection that later calls use.
var connectionCommands = []string{
	"AUTH", "CLIENT", "DISCARD", "EXEC", "HELLO", "LOCK.WATCH", "MONITOR", "MULTI",
	"PSUBSCRIBE", "QUIT", "READONLY", "READWRITE", "RESET", "SELECT", "SSUBSCRIBE", "SUBSCRIBE", "WATCH",
}

func checkTransaction(commands [][]any) error {
	for _, args := range commands {
		if len(args) == 0 {
			return errors.New("a command of the transaction is empty")
		}
		if name := commandName(args); slices.Contains(connectionCommands, name) {
			return fmt.Errorf("%s acts on the connection: a transaction takes data commands", name)
		}
	}
	return nil
}

func commandName(args []any) string { return strings.ToUpper(fmt.Sprintf("%s", args[0])) }

// transaction is the exchange of some commands under a LOCK.WATCH. Its reply is that
// of EXEC, or of whichever command was refused before it.
func transaction(watch []any, commands [][]any) exchange {
	return func(ctx context.Context, c *conn) (*redis.Cmd, bool) {
		// Were either of these refused, commands that had been sent behind it would run unguarded.
		pipeline := c.redis.Pipeline()
		opening := []*redis.Cmd{pipeline.Do(ctx, watch...), pipeline.Do(ctx, "MULTI")}
		_, _ = pipeline.Exec(ctx) // each has its own error
		for _, reply := range opening {
			if err := reply.Err(); err != nil {
				c.spoiled = true // it is left with a watch, or within MULTI
				return reply, c.ready.Load() && isReply(err, "") && !isReply(err, "UNCERTAIN")
			}
		}
		for _, args := range commands {
			pipeline.Do(ctx, args...)
		}
		exec := pipeline.Do(ctx, "EXEC")
		if _, first := pipeline.Exec(ctx); isReply(exec.Err(), "EXECABORT") {
			exec.SetErr(reasonOf(first))
		}
		return exec, c.ready.Load()
	}
}

// reasonOf takes the first error of a transaction that was aborted. A shard wraps its MOVED and
// TRYAGAIN in EXECABORT, lest a cluster client send the commands again without their guard.
func reasonOf(err error) error {
	if reason, isWrapped := strings.CutPrefix(err.Error(), "EXECABORT Transaction discarded because of: "); isWrapped {
		return errorReply(reason)
	}
	return err
}

// errorReply is a redis.Error.
type errorReply string

func (e errorReply) Error() string { return string(e) }

func (errorReply) RedisError() {}
