package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Test for these with errors.Is: they come wrapped, with the details.
var (
	// ErrHeld means that the lock was not free in time.
	ErrHeld = errors.New("the lock is held")
	// ErrLost means that a lease has ended, or may have, other than by Unlock.
	ErrLost = errors.New("the lock was lost")
	// ErrFenced is the kind of ErrLost in which the cluster refused a guarded call.
	ErrFenced = fmt.Errorf("%w, so the call was refused", ErrLost)
	// ErrUnlocked is the cause of a lease's context after Unlock.
	ErrUnlocked = errors.New("the lock was released")
	// ErrUnavailable means that no node could serve a call in time.
	ErrUnavailable = errors.New("no node is available")
	// ErrUncertain means that a call that is not safe to repeat was sent, and
	// may or may not take effect.
	ErrUncertain = errors.New("the outcome is unknown")
	// ErrClosed means that the Client has been closed.
	ErrClosed = errors.New("the client is closed")
)

// isReply reports whether an error is a node's own reply, and starts with prefix.
func isReply(err error, prefix string) bool {
	var reply redis.Error
	return errors.As(err, &reply) && strings.HasPrefix(reply.Error(), prefix)
}
