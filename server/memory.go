package server

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/server/quota"
)

// This file keeps a connection within maxmemory-clients. Package quota has the policy.

const (
	// A stock client resends its whole pipeline when the connection closes, so a client
	// is spared for resendTime after a write. By then its own timeout has passed.
	resendTime = 20 * time.Second
	// queuedArgBytes is what an argument takes in a transaction, beside its text.
	queuedArgBytes = 48
)

const (
	errEvicted     = "OOM this connection is closed, since the node's clients hold more than 'maxmemory-clients'"
	errNoReplyRoom = "OOM the node has no room for this reply now, since its clients hold more than 'maxmemory-clients'"
	// errPostponed never reaches a client.
	errPostponed = "ERR the read is postponed"
)

// clientMemory is a connection's part of the node's pool.
type clientMemory struct {
	*quota.Account
	// replyRoom is the size up to which the reply may grow without asking.
	replyRoom int
	// step is the one that is running, if any, and stepStart where its reply begins.
	step      *fsm.Step
	stepStart int

	sparedUntil atomic.Int64 // by Server.now
	evicted     atomic.Bool
}

// takeMemoryLimits is called after each entry.
func (s *Server) takeMemoryLimits(state *state.State) {
	s.isFull.Store(state.IsOutOfMemory())
	s.smallestMemory.Store(int64(min(cmp.Or(state.Memory, s.config.Memory), s.config.Memory)))
}

// requestBytes bounds a request or a transaction, which every member must hold.
func (s *Server) requestBytes() int {
	return int(min(s.settings.Load().MaxRequestBytes, limits.Memory(s.smallestMemory.Load()).Request()))
}

// isOverrun reports whether the clients hold more than waiting for room would have let
// them, and the node is in danger. The count alone can be far too high, since all the
// subscribers of a large message share it.
func (s *Server) isOverrun(used int64) bool {
	largestPart := s.config.Memory.Reply() * 3 / 2 // a reply, with its buffer's spare room
	return used-s.pool.Limit() > largestPart && process.HeapBytes() > int64(s.config.Memory/2)
}

// reserveInput reports whether the node has room for what the next read may bring.
func (c *conn) reserveInput() bool {
	if c.parser.IsOversized() && c.server.pool.IsTight() {
		c.parser.Shrink()
	}
	bytes := c.parser.Footprint()
	if t := c.transaction; t != nil && !t.isDropped {
		bytes += t.bytes + t.args*queuedArgBytes
	}
	return c.memory.Input.Try(bytes)
}

// growReply is the Meter of the connection's replies. It may run with the replica
// locked, so it never waits: a read that must wait is postponed, and begins again.
func (c *conn) growReply(size int, isRead bool) (refusal string) {
	m, r, s := &c.memory, &c.run, c.server
	if size < quota.Granule || size <= m.replyRoom {
		return ""
	}
	room := size + size/4 // as buffers grow
	mayWait := isRead && c.mayPostpone()
	switch largest := s.config.Memory.Reply(); {
	case r.Postponed, mayWait && m.stepStart >= replyChunkBytes && !c.isSplicing(): // earlier replies can be sent first
		r.Postponed = true
		return errPostponed
	case isRead && int64(size) > largest:
		return string(command.ReplyTooLarge(largest))
	case isRead && !mayWait && s.isOverrun(m.Others()):
		return errNoReplyRoom
	case !mayWait:
		m.Reply.Set(room)
	case !m.Reply.Try(room):
		r.Postponed, r.wantedRoom = true, room
		return errPostponed
	}
	m.replyRoom = room
	return ""
}

// mayPostpone reports whether a step is running with no write after it in the run.
func (c *conn) mayPostpone() bool {
	rest := c.stepsFromCurrent()
	return len(rest) > 0 && !slices.ContainsFunc(rest, func(step fsm.Step) bool { return step.IsLogged() })
}

func (c *conn) stepsFromCurrent() []fsm.Step {
	for i := range c.run.Steps {
		if &c.run.Steps[i] == c.memory.step {
			return c.run.Steps[i:]
		}
	}
	return nil
}

// resumePostponed leaves in the run the postponed read and what follows it, and waits
// until there is room for its reply.
func (c *conn) resumePostponed() {
	m, r := &c.memory, &c.run
	room := r.wantedRoom
	r.Steps, r.writes, r.Postponed, r.wantedRoom, m.step = c.stepsFromCurrent(), false, false, 0, nil
	if !c.isSplicing() {
		c.flush()
	}
	for !m.Reply.Try(room) && !c.killed.Load() {
		c.doze(never, true)
	}
	m.replyRoom = room
	c.Interrupt() // in place of any that the wait has used up
	if c.killed.Load() {
		r.Steps = nil
	}
}

// releaseReply follows the handing of the replies to the outbox, which counts them itself.
func (c *conn) releaseReply() {
	c.memory.replyRoom = 0
	c.memory.Reply.Set(0)
}

// slowDown waits while the client is behind with its replies and the node is short of
// room. It goes on receiving, since most clients read only once they have sent a whole pipeline.
func (c *conn) slowDown() {
	if !c.isOpen() || c.memory.MayProceed() {
		return
	}
	for !c.killed.Load() && !c.memory.MayProceed() {
		if c.gone || c.parser.Buffered() >= c.server.requestBytes() {
			c.doze(never, true)
		} else {
			c.receive(never)
			c.showProfile()
		}
	}
	c.closing = false // a client that has only stopped writing still gets its replies
	c.Interrupt()     // so that what has been received is served
}

// noteWrites is called before a run with writes is proposed.
func (c *conn) noteWrites() { c.memory.sparedUntil.Store(int64(c.server.now() + resendTime)) }

// Progress changes whenever the client sends or reads anything.
func (c *conn) Progress() int64 { return int64(c.profile.get().active) + c.out.Progress() }

// IsSpared reports whether the client might resend a write, or has set CLIENT NO-EVICT.
func (c *conn) IsSpared() bool {
	return int64(c.server.now()) < c.memory.sparedUntil.Load() || c.profile.get().noEvict
}

// Evict closes the connection to free its memory.
func (c *conn) Evict() {
	c.server.stats.EvictedClients.Add(1)
	c.server.config.Logger.Warn("closing a client, since clients hold more than maxmemory-clients", "address", c.socket.RemoteAddr().String())
	c.memory.evicted.Store(true)
	c.Kill()
}

// explainEviction is called between requests, where an error cannot be taken for the
// reply to a command that has run.
func (c *conn) explainEviction() {
	if c.memory.evicted.Load() && c.Unsent() == 0 {
		_ = c.socket.SetWriteDeadline(time.Now().Add(farewell))
		c.fail(errEvicted)
	}
}

// CountMessages counts the bytes that come into the connection's mailbox, or leave it.
func (c *conn) CountMessages(bytes int) { c.memory.Add(bytes) }
