package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Do runs one data command, or a script, only if the lease holds its lock at that
// instant. With LockAll that is the first lock named. The error is ErrLost or
// ErrUnavailable if the command was not run, and ErrUncertain if it may have
// been: it is never sent twice.
func (l *Lease) Do(ctx context.Context, args ...any) *redis.Cmd {
	reply, err := l.once(ctx, command(slices.Concat(l.guard("LOCK.GUARD"), args)...))
	if err != nil {
		return failedCmd(ctx, err)
	}
	return reply
}

// Transaction is Do for several commands, which run as one step, as under MULTI and
// EXEC. It returns a reply for each. As in Redis, a command that fails as it runs does
// not stop the others: the replies then come with the first such error.
func (l *Lease) Transaction(ctx context.Context, commands ...[]any) ([]*redis.Cmd, error) {
	if err := checkTransaction(commands); err != nil {
		return nil, err
	}
	exec, err := l.once(ctx, transaction(l.guard("LOCK.WATCH"), commands))
	if err != nil {
		return nil, err
	}
	return l.replies(ctx, exec, commands)
}

// Attach has keys deleted when the grant ends, however it ends, and returns how many
// of them exist. With LockAll they end with the first lock named. A key stays attached
// when it is written, and not when it is deleted. To create an attached key, use Put.
func (l *Lease) Attach(ctx context.Context, keys ...string) (attached int, err error) {
	if len(keys) == 0 {
		return 0, errors.New("no key was named")
	}
	attach := l.guard("LOCK.ATTACH")
	for _, key := range keys {
		attach = append(attach, key)
	}
	reply, err := l.retry(ctx, command(attach...))
	if err != nil {
		return 0, err
	}
	return reply.Int()
}

// Put sets a key and attaches it in one step, so that a crash cannot leave it behind.
//
// Like Attach, it goes on to another node if its own fails, and may then have taken
// effect whatever the error. What the first node was sent can also take effect later,
// while the lease holds. So where the order of a key's values matters, change it with Do.
func (l *Lease) Put(ctx context.Context, key, value string) error {
	commands := [][]any{{"SET", key, value}, append(l.guard("LOCK.ATTACH"), key)}
	exec, err := l.retry(ctx, transaction(l.guard("LOCK.WATCH"), commands))
	if err != nil {
		return err
	}
	_, err = l.replies(ctx, exec, commands)
	return err
}

// guard returns the start of a command that checks the lease's token.
func (l *Lease) guard(name string) []any { return []any{name, l.request.names[0], l.token} }

func (l *Lease) route() route { return l.client.topology.toLock(l.request.names[0]) }

// once makes a guarded call that is not safe to repeat. An error reply is an error, and nil is not.
func (l *Lease) once(ctx context.Context, send exchange) (*redis.Cmd, error) {
	ctx, cancel := within(ctx, l.Context())
	defer cancel()
	done, err := l.route().awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	a, err := l.client.once(ctx, l.route(), send)
	if err != nil {
		return nil, err
	}
	if a.isNil() {
		return a.Cmd, nil
	}
	return a.Cmd, l.noteFencing(a.Err())
}

// retry is once for a call that is safe to repeat.
func (l *Lease) retry(ctx context.Context, send exchange) (*redis.Cmd, error) {
	ctx, cancel := within(ctx, l.Context())
	defer cancel()
	done, err := l.route().awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	a, err := l.client.retry(ctx, l.route(), defaultPolicy, send)
	if err != nil {
		return nil, l.noteFencing(err)
	}
	return a.Cmd, nil
}

// noteFencing ends the lease if an error is the refusal of its token. It passes others on.
func (l *Lease) noteFencing(err error) error {
	if isReply(err, fmt.Sprintf("FENCED token %d ", l.token)) {
		return l.fenced()
	}
	return err
}

func (l *Lease) fenced() error {
	l.end(errEnded)
	return fmt.Errorf("%w: token %d does not hold lock %q", ErrFenced, l.token, l.request.names[0])
}

// replies takes the reply to EXEC apart.
func (l *Lease) replies(ctx context.Context, exec *redis.Cmd, commands [][]any) (replies []*redis.Cmd, first error) {
	if errors.Is(exec.Err(), redis.Nil) {
		return nil, l.fenced()
	}
	values, _ := exec.Slice()
	if len(values) != len(commands) {
		return nil, fmt.Errorf("EXEC gave %v: expected %d replies", exec.Val(), len(commands))
	}
	for i, value := range values {
		reply := redis.NewCmd(ctx, commands[i]...)
		switch value := value.(type) {
		case nil:
			reply.SetErr(redis.Nil)
		case error:
			reply.SetErr(value)
			if first == nil {
				first = value
			}
		default:
			reply.SetVal(value)
		}
		replies = append(replies, reply)
	}
	return replies, first
}
