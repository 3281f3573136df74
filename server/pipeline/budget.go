package pipeline

import (
	"fmt"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/server/quota"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/socket"
)

const (
	errNoReplyRoom = "OOM the node has no room for this reply now, since its clients hold more than 'maxmemory-clients'"
	replyDropped   = "ERR the command has run, but its reply is dropped: "
	// errPostponed never reaches a client.
	errPostponed = "ERR the read is postponed"
)

// budget keeps a connection's replies within maxmemory-clients, by the policy of package quota.
// The state machine calls it with the replica locked, so it never waits, and has no socket.
type budget struct {
	request  *fsm.Request
	account  *quota.Account
	settings *settings.Live
	// isHeld means that the earlier replies cannot be sent to make room.
	isHeld bool
	// wanted is the room that the reply of a postponed read needs.
	wanted int
}

// grow is the Meter of the replies. A read that must wait for room is postponed, and begins again.
func (b *budget) grow(size int, isRead bool) (refusal string) {
	r, reserved := b.request, &b.account.Reply
	if reserved.Covers(size) {
		return ""
	}
	room := size + size/4 // as buffers grow
	mayWait := isRead && r.CanPostpone()
	switch largest := b.settings.Memory.Reply(); {
	case r.Postponed, mayWait && !b.isHeld && r.Steps[r.Ran].ReplyStart >= socket.ChunkBytes: // earlier replies can be sent first
		r.Postponed = true
		return errPostponed
	case isRead && int64(size) > largest:
		return string(command.ReplyTooLarge(largest))
	case isRead && !mayWait && b.settings.IsOverrun(b.account.Others()):
		return errNoReplyRoom
	case !mayWait:
		reserved.Set(room)
	case !reserved.Try(room):
		r.Postponed, b.wanted = true, room
		return errPostponed
	}
	return ""
}

// Bound keeps writes that return a large value over and over, as GETEX can, from
// exhausting the node. A read is refused sooner, and before it has any effect.
func (b *budget) Bound(replyStart int) {
	const longerThanError = 128
	reply := b.request.Reply
	size := reply.Len() - replyStart
	switch most := b.settings.Memory.WriteReplies(); {
	case size <= longerThanError:
	case int64(replyStart) > most:
		reply.Truncate(replyStart)
		reply.Error(fmt.Sprintf("%sthose of one pipeline or transaction exceed the limit of %d MiB", replyDropped, most/limits.MiB))
	case size > socket.ChunkBytes && b.settings.IsOverrun(b.account.Others()):
		reply.Truncate(replyStart)
		if replyStart < size { // else copying the earlier replies would cost more than it frees
			reply.Shrink()
		}
		reply.Error(replyDropped + "the node's clients hold more than 'maxmemory-clients'")
	}
}
