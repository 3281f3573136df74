package server

import (
	"bytes"
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// The state machine calls these around each of a connection's commands, with the
// replica locked and the connection's own goroutine waiting. So a client starts
// to wait for a key, or to track it, with no change slipping in between.

func (c *conn) beforeStep(step *fsm.Step) {
	c.memory.step, c.memory.stepStart = nil, c.reply.Len()
	c.collectMessages()
	c.memory.step, c.run.began = step, c.server.now()
	if c.isSplicing() {
		c.transaction.ends = nil // a premature read begins again
	}
	if c.tracking != nil && step.IsLogged() {
		c.server.tracker.SetWriter(c.mailbox)
	}
}

func (c *conn) afterStep(step *fsm.Step, replyStart int) {
	c.memory.step = nil
	if step.User == acl.Anonymous && !c.staleReads { // it has come through a read point or the log
		c.settleLogin()
		step.User = c.login.caller()
	}
	if c.tracking != nil {
		c.track(step.Spec, step.Args)
		if step.IsLogged() {
			c.server.tracker.SetWriter(nil)
		}
	}
	c.boundReplies(replyStart)
	c.server.stats.LookedUp(step.Lookups.Hits, step.Lookups.Misses)
	switch reply := c.reply.Bytes()[replyStart:]; {
	case step.Blocked != nil:
		c.run.wait = c.server.waits.add(c, step)
	case step.Spec.Has(command.Internal):
		c.server.stats.Replied(reply)
	default:
		c.account(step.Spec, step.Args, c.lap(), reply)
	}
}

func (c *conn) afterPart(part *command.Call, replyStart int) {
	if c.run.Postponed {
		return
	}
	if part.Denied != nil {
		c.logDeniedPart(part)
	} else if c.tracking != nil {
		c.trackPart(part)
	}
	c.server.stats.LookedUp(part.Lookups.Hits, part.Lookups.Misses)
	var reply []byte
	if part.Reply != nil {
		reply = part.Reply.Bytes()[replyStart:]
	}
	if !part.IsQueued() {
		c.server.stats.Ran(part.Spec.Name, 0, reply) // the time is its script's
		if bytes.HasPrefix(reply, []byte("-")) {
			c.run.partError = bytes.Clone(bytes.TrimSuffix(reply, []byte("\r\n")))
		}
		return
	}
	c.account(part.Spec, part.Args, c.lap(), reply)
	c.boundReplies(replyStart)
	if c.isSplicing() {
		c.transaction.ends = append(c.transaction.ends, c.reply.Len())
	}
}

const replyDropped = "ERR the command has run, but its reply is dropped: "

// boundReplies keeps writes that return a large value over and over, as GETEX can,
// from exhausting the node. A read is refused sooner, and before it has any effect.
func (c *conn) boundReplies(lastStart int) {
	const longerThanError = 128
	s, size := c.server, c.reply.Len()-lastStart
	switch most := s.config.Memory.WriteReplies(); {
	case size <= longerThanError:
	case int64(lastStart) > most:
		c.reply.Truncate(lastStart)
		c.reply.Error(fmt.Sprintf("%sthose of one pipeline or transaction exceed the limit of %d MiB", replyDropped, most/limits.MiB))
	case size > replyChunkBytes && s.isOverrun(c.memory.Others()):
		c.reply.Truncate(lastStart)
		if lastStart < size { // else to copy the rest would cost more than it frees
			c.reply.Shrink()
		}
		c.reply.Error(replyDropped + "the node's clients hold more than 'maxmemory-clients'")
	}
}

// now is a monotonic clock, at half the cost of time.Now.
func (s *Server) now() time.Duration { return time.Since(s.started) }

func (c *conn) lap() (took time.Duration) {
	now := c.server.now()
	took, c.run.began = now-c.run.began, now
	return took
}

// account counts a command that has run. As in Redis, its time leaves out all
// waiting, which here includes the wait for a majority.
func (c *conn) account(spec *command.Spec, args []string, took time.Duration, reply []byte) {
	s := c.server
	if c.run.partError != nil && bytes.HasPrefix(reply, c.run.partError) {
		s.stats.Called(spec.Name, took, true) // the error that it passes on has been counted
	} else {
		s.stats.Ran(spec.Name, took, reply)
	}
	c.run.partError = nil
	settings := s.settings.Load()
	if settings.SlowLogMicros >= 0 && took.Microseconds() >= settings.SlowLogMicros && !rowOf(spec).has(joinsRun) {
		if spec.Name == "acl|setuser" { // even a hash helps a guess
			args = []string{args[0], args[1], args[2], "(redacted)"}
		}
		call := stats.SlowCall{At: time.Now(), Took: took, Args: args, Address: c.socket.RemoteAddr().String(), Name: c.name}
		s.slowLog.Add(call, settings.SlowLogLen)
	}
}
