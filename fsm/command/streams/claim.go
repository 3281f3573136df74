package streams

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	usualAutoClaimCount = 100
	maxAutoClaimCount   = math.MaxInt64 / 16
	// autoClaimEffort is how many pending entries XAUTOCLAIM looks at, at most,
	// for each one that it is asked for.
	autoClaimEffort = 10
)

// claim is the request of XCLAIM or XAUTOCLAIM, and what it has claimed.
type claim struct {
	minIdleMillis int64
	delivered     logical.Time
	// deliveries, unless it is negative, replaces each entry's count.
	deliveries    int64
	force, justID bool
	lastID        streamID

	claimed []streamEntry
}

func newClaim(c *command.Call) *claim {
	minIdle := c.IntegerOr(c.Args[4], command.Errorf("ERR Invalid min-idle-time argument for %s", c.Spec.Title()))
	return &claim{minIdleMillis: minIdle, delivered: c.At.Now, deliveries: -1}
}

// try claims an entry if it may. It drops a pending entry that has been deleted.
func (q *claim) try(c *command.Call, s *groupSession, id streamID) (dropped bool) {
	entry, exists := s.stream.Get(id)
	if !exists {
		return s.group.DeletePending(id)
	}
	pending, isPending := s.group.Pending(id)
	switch {
	case !isPending && q.force:
		pending.Deliveries = 1
	case !isPending || !isIdleFor(c, pending, q.minIdleMillis):
		return false
	}
	if q.deliveries >= 0 {
		pending.Deliveries = q.deliveries
	} else if !q.justID {
		pending.Deliveries = oneMore(c, pending.Deliveries)
	}
	s.hold(id, q.delivered, pending.Deliveries)
	q.claimed = append(q.claimed, entry)
	return false
}

func (q *claim) reply(c *command.Call) {
	if !q.justID {
		replyEntries(c, q.claimed)
		return
	}
	c.Reply.Array(len(q.claimed))
	for _, entry := range q.claimed {
		replyID(c, entry.ID)
	}
}

func xclaim(c *command.Call) {
	stream, _ := namedGroup(c)
	q, opts := newClaim(c), c.Options(5)
	var ids []streamID
	for ; opts.More(); opts.Next() {
		id, ok := parseStreamID(opts.Rest[0], 0)
		if !ok {
			break
		}
		ids = append(ids, id)
	}
	q.parseOptions(c, opts)
	if !q.justID && repeatedEntryBytes(stream, ids) > limits.ReplyBytes {
		c.Exceed(errRepeatedEntries)
	}
	session := joinGroup(c, c.Args[1], c.Args[2], c.Args[3])
	if progress := session.group.Progress(); progress.LastID.Before(q.lastID) {
		progress.LastID = q.lastID
		session.group.SetProgress(progress)
	}
	for _, id := range ids {
		q.try(c, session, id)
	}
	q.reply(c)
}

func (q *claim) parseOptions(c *command.Call, opts command.Options) {
	now := int64(c.UnixNow())
	delivered := now
	for opts.More() {
		arg := opts.Next()
		switch option := resp.Keyword(arg); {
		case option == "FORCE":
			q.force = true
		case option == "JUSTID":
			q.justID = true
		case option == "IDLE" && opts.More():
			delivered = now - c.IntegerOr(opts.Next(), "ERR Invalid IDLE option argument for XCLAIM")
		case option == "TIME" && opts.More():
			delivered = c.IntegerOr(opts.Next(), "ERR Invalid TIME option argument for XCLAIM")
		case option == "RETRYCOUNT" && opts.More():
			q.deliveries = c.IntegerOr(opts.Next(), "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case option == "LASTID" && opts.More():
			q.lastID = idArg(c, opts.Next())
		default:
			c.Failf("ERR Unrecognized XCLAIM option '%s'", c.Table.UpToNUL(arg))
		}
	}
	if 0 <= delivered && delivered <= now {
		// This may well be before the logical clock began, and so negative.
		q.delivered = c.At.Now - logical.Time(now-delivered)
	}
}

// repeatedEntryBytes sums the entries that ids names again, each time it does.
func repeatedEntryBytes(stream *datastructs.Stream, ids []streamID) (bytes int64) {
	named := map[streamID]bool{}
	for _, id := range ids {
		if named[id] {
			entry, _ := stream.Get(id)
			bytes += int64(entry.Bytes())
		}
		named[id] = true
	}
	return bytes
}

func xautoclaim(c *command.Call) {
	q, cursor, count := newClaim(c), lowID(c, c.Args[5]), int64(usualAutoClaimCount)
	for opts := c.Options(6); opts.More(); {
		const errCount = "ERR COUNT must be > 0"
		switch opts.Keyword() {
		case "COUNT":
			if count = c.AtLeast(1, opts.Next(), errCount); count > maxAutoClaimCount {
				c.Fail(errCount)
			}
		case "JUSTID":
			q.justID = true
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	namedGroup(c)
	session := joinGroup(c, c.Args[1], c.Args[2], c.Args[3])
	var dropped []string
	cursor, more := session.nextPending(cursor)
	for effort := count * autoClaimEffort; more && effort > 0 && int64(len(q.claimed)+len(dropped)) < count; effort-- {
		c.Spend(command.InsertSteps)
		if q.try(c, session, cursor) {
			dropped = append(dropped, cursor.String())
		}
		if cursor, more = cursor.Next(); more {
			cursor, more = session.nextPending(cursor)
		}
	}
	c.Reply.Array(3)
	replyID(c, cursor)
	q.reply(c)
	c.Reply.Bulks(dropped)
}

// nextPending returns the first pending ID from one on, or else the zero ID.
func (s *groupSession) nextPending(from streamID) (id streamID, found bool) {
	for pending := range s.group.PendingFrom(from) {
		return pending.ID, true
	}
	return id, false
}
