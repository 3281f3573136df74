package command

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
)

const acquireSyntax = "owner ttl [WAIT milliseconds] [SHARED | LIMIT holders] [HOLD id] [NOTE text]"

func init() {
	oneLock := KeySpec{LockAt: 1}
	register("lock", []Spec{
		{Name: "lock.acquire", Arity: -4, Flags: Write | Blocking | NoData | Fast, Keys: oneLock, Run: lockAcquire, Cancel: lockCancel,
			Syntax: "name " + acquireSyntax, Summary: "Takes a lock for ttl milliseconds, and gives its fencing token."},
		{Name: "lock.acquireall", Arity: -5, Flags: Write | Blocking | NoData, Keys: KeySpec{LockCountAt: 1}, Run: lockAcquire, Cancel: lockCancel,
			Syntax: "count name [name ...] " + acquireSyntax, Summary: "Takes several locks under one token, or none of them."},
		{Name: "lock.renew", Arity: 4, Flags: Write | NoData | Fast, Keys: oneLock, Run: lockRenew,
			Syntax: "name owner ttl", Summary: "Makes a lease last at least ttl milliseconds more."},
		{Name: "lock.release", Arity: -3, Flags: Write | NoData | Fast, Keys: oneLock, Run: lockRelease,
			Syntax: "name owner [HOLD id] [TOKEN token] [AFTER milliseconds]", Summary: "Gives up a hold on a lock, now or after a time, or a place in its queue."},
		{Name: "lock.break", Arity: -2, Flags: Write | NoData | Admin, Category: CategoryAdmin, Keys: oneLock, Run: lockBreak,
			Syntax: "name [TOKEN token]", Summary: "Ends a lock's grants, whoever holds them, and serves its queue."},
		{Name: "lock.guard", Arity: -4, Flags: Write, Keys: KeySpec{LockAt: 1, Find: guardedKeys}, Run: lockGuard,
			Syntax: "name token command [arg ...]", Summary: "Runs a command only if the token holds the lock."},
		{Name: "lock.check", Arity: 3, Flags: Fast, Keys: oneLock, Run: lockCheck,
			Syntax: "name token", Summary: "Tells whether a token holds a lock."},
		{Name: "lock.info", Arity: 2, Keys: oneLock, Run: lockInfo,
			Syntax: "name", Summary: "Describes a lock's holders and waiters."},
		{Name: "lock.scan", Arity: -2, Run: lockScan,
			Syntax: "cursor [MATCH pattern] [COUNT count]", Summary: "Walks the locks in use, a page at a time."},
	})
}

func lockAcquire(c *Call) {
	request := c.lockRequest()
	c.checkLockRoom(request)
	token, err := c.State.Locks.Acquire(request, c.At)
	switch {
	case err != nil:
		c.Failf("ERR %v", err)
	case token == lock.NoToken && request.WaitMillis > 0:
		c.Blocked = &Block{Queued: true}
	default:
		c.replyToken(token)
	}
}

func lockCancel(c *Call) { c.State.Locks.Cancel(c.lockRequest(), c.At) }

func lockRenew(c *Call) {
	c.replyToken(c.State.Locks.Renew(c.lockName(), c.lockOwner(c.Args[2]), c.lockMillis("ttl", 1, c.Args[3]), c.At))
}

func lockRelease(c *Call) {
	name, owner, hold, token := c.lockName(), c.lockOwner(c.Args[2]), "", lock.AnyToken
	known, afterMillis := []string{"HOLD", "TOKEN"}, int64(0)
	if c.State.Level.Has(level.DelayedRelease) {
		known = []string{"HOLD", "TOKEN", "AFTER"}
	}
	for option, value := range c.lockOptions(3, known...) {
		switch option {
		case "HOLD":
			hold = c.lockText("hold", value)
		case "TOKEN":
			token = c.lockToken(value)
		default:
			afterMillis = c.lockMillis("AFTER", 0, value)
		}
	}
	if afterMillis > 0 {
		c.Reply.Bool01(c.State.Locks.ReleaseAfter(name, owner, hold, token, afterMillis, c.At))
	} else {
		c.Reply.Bool01(c.State.Locks.Release(name, owner, hold, token, c.At))
	}
}

func lockBreak(c *Call) {
	name, token := c.lockName(), lock.AnyToken
	for _, value := range c.lockOptions(2, "TOKEN") {
		token = c.lockToken(value)
	}
	c.Reply.Count(c.State.Locks.Break(name, token, c.At))
}

func lockCheck(c *Call) {
	c.Reply.Bool01(c.State.Locks.Check(c.lockName(), c.lockToken(c.Args[2]), c.At))
}

func lockScan(c *Call) {
	s := c.scan(1)
	s.reply(c, c.State.Locks.Scan(s.cursor, s.count, c.At, func(name string) {
		if c.maySeeLock(name) {
			s.offer(name)
		}
	}))
}

func lockInfo(c *Call) {
	holders, waiters := c.State.Locks.Claims(c.lockName(), c.At)
	if len(holders)+len(waiters) == 0 {
		c.Reply.Null()
		return
	}
	text := func(field, value string) { c.Reply.Bulk(field); c.Reply.Bulk(value) }
	number := func(field string, value int64) { c.Reply.Bulk(field); c.Reply.Int(value) }

	mode := slices.Concat(holders, waiters)[0].Mode
	c.Reply.Map(4)
	text("mode", mode.String())
	if mode.IsSemaphore() {
		number("limit", int64(mode))
	} else {
		c.Reply.Bulk("limit")
		c.Reply.Null()
	}
	c.Reply.Bulk("holders")
	c.Reply.Array(len(holders))
	for _, holder := range holders {
		c.Reply.Map(6)
		text("owner", holder.Owner)
		number("token", int64(holder.Token))
		number("ttl", int64(holder.Deadline-c.At.Now))
		number("held", int64(c.At.Now-holder.Since))
		number("holds", int64(holder.Holds))
		text("note", holder.Note)
	}
	c.Reply.Bulk("waiters")
	c.Reply.Array(len(waiters))
	for _, waiter := range waiters {
		c.Reply.Map(4)
		text("owner", waiter.Owner)
		text("mode", waiter.Mode.String())
		number("waited", int64(c.At.Now-waiter.Since))
		text("note", waiter.Note)
	}
}

func (c *Call) replyToken(token lock.Token) {
	if token == lock.NoToken {
		c.Reply.Null()
	} else {
		c.Reply.Int(int64(token))
	}
}
