package socket

import (
	"math"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	// ChunkBytes is how much of replies is built before some is sent.
	ChunkBytes = 256 * limits.KiB
	// keptReplyBytes is the largest reply buffer that a connection keeps. What is
	// larger is handed to the outbox rather than copied.
	keptReplyBytes = 64 * limits.KiB
)

// ReplyMode says which replies are dropped, as CLIENT REPLY has chosen.
type ReplyMode int

// ReplySkipNext must be changed to ReplySkip when the next request arrives.
const (
	ReplyOn ReplyMode = iota
	ReplyOff
	ReplySkipNext
	ReplySkip
)

// Flush sends the replies so far, and then any messages. It waits if the client is too far behind.
func (c *Conn) Flush() { c.FlushUpTo(math.MaxInt64) }

// FlushUpTo is Flush, but for the messages past a place in the Mailbox's order.
func (c *Conn) FlushUpTo(place int64) {
	c.session.ShowProfile()
	c.DropSilenced()
	c.DeliverUpTo(min(place, c.Mailbox.Posted()))
	c.send()
	c.slowDown()
	if c.out.WaitBelow(limits.UnreadReplyBytes) != nil {
		c.MarkGone()
	}
}

// FlushIfLarge keeps a long pipeline from building all its replies before it sends any.
func (c *Conn) FlushIfLarge() {
	if c.Reply.Len() >= ChunkBytes && !c.IsHeld {
		c.Flush()
	}
}

// DropSilenced drops the replies so far, if CLIENT REPLY has turned them off.
func (c *Conn) DropSilenced() {
	if c.ReplyMode != ReplyOn {
		c.Reply.Truncate(c.audible)
	}
}

// Push writes a message, which CLIENT REPLY does not silence.
func (c *Conn) Push(write func(*resp.Writer)) {
	c.DropSilenced()
	write(&c.Reply)
	c.audible = c.Reply.Len()
}

// Deliver puts the waiting messages after the replies so far.
func (c *Conn) Deliver() { c.DeliverUpTo(c.Mailbox.Posted()) }

// DeliverUpTo is Deliver for the messages up to a place in the Mailbox's order.
func (c *Conn) DeliverUpTo(place int64) {
	if c.IsHeld {
		return
	}
	messages := c.Mailbox.Collect(place)
	if !c.session.KeepsRights() { // this comes second, since a message may have followed the loss of a right
		return
	}
	for _, message := range messages {
		if len(message) > keptReplyBytes {
			c.DropSilenced()
			c.share(message)
		} else {
			c.Push(func(w *resp.Writer) { w.Raw(string(message)) })
		}
	}
}

// DeliverAmong puts messages among the replies that the state machine has just written. Each
// message goes before the reply of the first step that began after it was posted. So no reply
// overtakes a message, and no invalidation overtakes the reply that it invalidates.
func (c *Conn) DeliverAmong(steps []fsm.Step) {
	followsMessage := func(step fsm.Step) bool { return c.Mailbox.HasUpTo(step.Posted) }
	if c.IsHeld || !c.Mailbox.HasUpTo(c.Mailbox.Posted()) || !slices.ContainsFunc(steps, followsMessage) {
		return
	}
	replies, from := c.Reply.Bytes(), steps[0].ReplyStart
	c.Reply.Truncate(from)
	c.Reply.Shrink() // which leaves the old buffer to this function
	for _, step := range steps {
		if followsMessage(step) {
			c.putBack(replies[from:step.ReplyStart:step.ReplyStart])
			c.DeliverUpTo(step.Posted)
			from = step.ReplyStart
		}
	}
	c.putBack(replies[from:])
}

func (c *Conn) putBack(replies []byte) {
	switch {
	case c.ReplyMode != ReplyOn:
	case len(replies) >= ChunkBytes:
		c.share(replies)
	default:
		c.Reply.Raw(string(replies))
	}
}

// share sends the replies so far, and then bytes that are too many to copy and will never change.
func (c *Conn) share(bytes []byte) {
	c.send()
	c.countSent(bytes)
	c.out.Share(bytes)
}

// send hands the replies to the outbox, which counts their memory from then on. It never waits.
func (c *Conn) send() {
	replies := c.Reply.Bytes()
	c.countSent(replies)
	c.Reply.Truncate(0)
	c.audible = 0
	if cap(replies) > keptReplyBytes {
		c.out.Share(replies)
		c.Reply.Shrink()
	} else {
		_, _ = c.out.Write(replies) // the error stays, and Flush sees it
	}
	c.Account.Reply.Set(0)
}

func (c *Conn) countSent(bytes []byte) {
	if len(bytes) > 0 {
		c.repliedAt = c.now()
		c.OutputBytes.Add(int64(len(bytes)))
		c.node.Stats.OutputBytes.Add(int64(len(bytes)))
	}
}

// slowDown waits while the client is behind with its replies and the node is short of
// room. It goes on receiving, since most clients read only once they have sent a whole pipeline.
func (c *Conn) slowDown() {
	if !c.IsOpen() || c.Account.MayProceed() {
		return
	}
	for !c.IsKilled() && !c.Account.MayProceed() {
		c.Await(time.Time{})
		c.session.ShowProfile()
	}
	c.closing = false // a client that has only stopped writing still gets its replies
	c.Interrupt()     // so that what has been received is served
}

// AwaitRoom waits until the node has room for a reply of some size, or the connection is killed.
func (c *Conn) AwaitRoom(bytes int) {
	for !c.Account.Reply.Try(bytes) && !c.IsKilled() {
		c.Pause(time.Time{})
	}
	c.Interrupt() // in place of any interruption that the wait has used up
}
