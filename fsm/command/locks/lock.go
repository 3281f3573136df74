// Package locks has the LOCK commands. They parse and reply, and package lock does the rest.
package locks

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const changes = command.Write | command.NoData
	oneLock, countedLocks := command.KeySpec{LockAt: 1}, command.KeySpec{LockCountAt: 1}
	return command.Family("lock", []command.Spec{
		{Name: "lock.acquire", Arity: -4, Flags: changes | command.Blocking | command.Fast, Keys: oneLock, Cost: changeCost, Run: lockAcquire, Cancel: lockCancel,
			Syntax: "name " + acquireSyntax, Summary: "Takes a lock for ttl milliseconds, and gives its fencing token."},
		{Name: "lock.acquireall", Arity: -5, Flags: changes | command.Blocking, Keys: countedLocks, Cost: changeCost, Run: lockAcquire, Cancel: lockCancel,
			Syntax: "count name [name ...] " + acquireSyntax, Summary: "Takes several locks under one token, or none of them."},
		{Name: "lock.renew", Arity: 4, Flags: changes | command.Renews | command.Fast, Keys: oneLock, Cost: changeCost, Run: lockRenew,
			Syntax: "name owner ttl", Summary: "Makes a lease last at least ttl milliseconds more."},
		{Name: "lock.release", Arity: -3, Flags: changes | command.Releases | command.Fast, Keys: oneLock, Cost: changeCost, Run: lockRelease,
			Syntax: "name owner [HOLD id] [TOKEN token] [AFTER milliseconds]", Summary: "Gives up a hold on a lock, now or after a time, or a place in its queue."},
		{Name: "lock.break", Arity: -2, Flags: changes | command.Breaks | command.Admin, Category: command.CategoryAdmin, Keys: oneLock, Cost: changeCost, Run: lockBreak,
			Syntax: "name [TOKEN token]", Summary: "Ends a lock's grants, whoever holds them, and serves its queue."},
		{Name: "lock.guard", Arity: -4, Flags: command.Write, Keys: oneLock, GuardedAt: 3, Run: lockGuard,
			Syntax: "name token command [arg ...]", Summary: "Runs a command only if the token holds the lock."},
		{Name: "lock.attach", Since: 2, Arity: -4, Flags: changes, Keys: command.KeySpec{LockAt: 1, First: 3, Last: -1, Step: 1}, Access: command.WriteOnly,
			Category: command.CategoryKeyspace, Cost: changeCost, Run: lockAttach, // like EXPIRE it deletes keys, which @lock alone may not
			Syntax: "name token key [key ...]", Summary: "Has keys deleted when a grant ends."},
		{Name: "lock.watch", Since: 2, Arity: 3, Flags: command.GuardsTransaction | command.NoScript | command.Fast, Keys: oneLock, Run: lockWatch,
			Syntax: "name token", Summary: "Lets the next transaction run only if the token then holds the lock."},
		{Name: "lock.check", Arity: 3, Flags: command.Fast, Keys: oneLock, Run: lockCheck,
			Syntax: "name token", Summary: "Tells whether a token holds a lock."},
		{Name: "lock.info", Arity: 2, Keys: oneLock, Run: lockInfo,
			Syntax: "name", Summary: "Describes a lock's holders and waiters."},
		{Name: "lock.scan", Arity: -2, Flags: command.AllSlots, Run: lockScan,
			Syntax: "cursor [MATCH pattern] [COUNT count]", Summary: "Walks the locks in use, a page at a time."},
		{Name: "lock.history", Since: 2, Arity: -1, Run: lockHistory,
			Syntax: "[MATCH pattern] [SINCE unix-time-milliseconds] [COUNT count]", Summary: "Lists the latest grants and endings, newest first."},
	})
}

const acquireSyntax = "owner ttl [WAIT milliseconds] [SHARED | LIMIT holders] [HOLD id] [NOTE text]"

// changeCost is what a script pays for a change to the lock table.
func changeCost(c *command.Call) int { return command.InsertSteps * len(c.Args) }

func lockAcquire(c *command.Call) {
	request := parseRequest(c)
	checkLockRoom(c, request)
	token, err := c.State.Locks.Acquire(request, c.At)
	switch {
	case err != nil:
		c.Failf("ERR %v", err)
	case token == lock.NoToken && request.WaitMillis > 0:
		c.Blocked = &command.Block{Queued: true}
	default:
		replyToken(c, token)
	}
}

func lockCancel(c *command.Call) { c.State.Locks.Cancel(parseRequest(c), c.At) }

func lockRenew(c *command.Call) {
	replyToken(c, c.State.Locks.Renew(lockName(c), lockOwner(c, c.Args[2]), lockMillis(c, "ttl", 1, c.Args[3]), c.At))
}

func lockRelease(c *command.Call) {
	name, owner, hold, token := lockName(c), lockOwner(c, c.Args[2]), "", lock.AnyToken
	known, afterMillis := []string{"HOLD", "TOKEN"}, int64(0)
	if c.State.Level.Has(level.DelayedRelease) {
		known = []string{"HOLD", "TOKEN", "AFTER"}
	}
	for option, value := range c.NamedOptions(3, "", known...) {
		switch option {
		case "HOLD":
			hold = lockText(c, "hold", value)
		case "TOKEN":
			token = lockToken(c, value)
		default:
			afterMillis = lockMillis(c, "AFTER", 0, value)
		}
	}
	var isReleased bool
	if afterMillis > 0 {
		isReleased = c.State.Locks.ReleaseAfter(name, owner, hold, token, afterMillis, c.At)
	} else {
		isReleased = c.State.Locks.Release(name, owner, hold, token, c.At)
	}
	if isReleased {
		c.NoteEnded(lock.GrantID{Name: name, Owner: owner})
	}
	c.Reply.Bool01(isReleased)
}

func lockBreak(c *command.Call) {
	name, token := lockName(c), lock.AnyToken
	for _, value := range c.NamedOptions(2, "", "TOKEN") {
		token = lockToken(c, value)
	}
	ended := c.State.Locks.Break(name, token, c.At)
	if ended > 0 {
		c.NoteEnded(lock.GrantID{Name: name})
	}
	c.Reply.Count(ended)
}

func lockCheck(c *command.Call) {
	c.Reply.Bool01(c.State.Locks.Check(lockName(c), lockToken(c, c.Args[2]), c.At))
}

func lockScan(c *command.Call) {
	s := command.ParseScan(c, 1, false)
	s.Reply(c.State.Locks.Scan(s.Cursor, s.Count, c.At, func(name string) {
		if c.MayRead(name) {
			s.Offer(name)
		}
	}))
}

func lockInfo(c *command.Call) {
	holders, waiters := c.State.Locks.Claims(lockName(c), c.At)
	if len(holders)+len(waiters) == 0 {
		c.Reply.Null()
		return
	}
	mode := slices.Concat(holders, waiters)[0].Mode
	c.Reply.Map(4)
	c.Reply.Field("mode").Bulk(mode.String())
	c.Reply.Field("limit").IntOrNull(int64(mode), mode.IsSemaphore())
	c.Reply.Field("holders").Array(len(holders))
	for _, holder := range holders {
		c.Reply.Map(6)
		c.Reply.Field("owner").Bulk(holder.Owner)
		c.Reply.Field("token").Int(int64(holder.Token))
		c.Reply.Field("ttl").Int(int64(holder.Deadline - c.At.Now))
		c.Reply.Field("held").Int(int64(c.At.Now - holder.Since))
		c.Reply.Field("holds").Int(int64(holder.Holds))
		c.Reply.Field("note").Bulk(holder.Note)
	}
	c.Reply.Field("waiters").Array(len(waiters))
	for _, waiter := range waiters {
		c.Reply.Map(4)
		c.Reply.Field("owner").Bulk(waiter.Owner)
		c.Reply.Field("mode").Bulk(waiter.Mode.String())
		c.Reply.Field("waited").Int(int64(c.At.Now - waiter.Since))
		c.Reply.Field("note").Bulk(waiter.Note)
	}
}

func replyToken(c *command.Call, token lock.Token) {
	c.Reply.IntOrNull(int64(token), token != lock.NoToken)
}

// checkLockRoom refuses a request that would add to a lock table that is full. Those who
// hold or wait can always ask again, renew and release.
func checkLockRoom(c *command.Call, request lock.Request) {
	if s := c.State; s.Memory > 0 && s.Locks.Bytes() > s.Memory.Locks() && !s.Locks.IsRepeat(request) {
		c.Exceed("OOM the locks and their waiters take all the memory that they may: release some")
	}
}
