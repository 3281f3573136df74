package command

import (
	"cmp"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// MaxMemory returns the size of the keys past which they may not grow, or 0 for none.
func (s *State) MaxMemory() int64 { return cmp.Or(s.Settings.MaxMemory, s.Memory.Keys()) }

// IsOutOfMemory reports whether the keys have outgrown maxmemory.
func (s *State) IsOutOfMemory() bool {
	// Programs test their handling of OOM with a limit of 1, often with no keys.
	const emptyBytes = 2
	limit := s.MaxMemory()
	return limit > 0 && max(s.Keys.Bytes(), emptyBytes) > limit
}

// These hold whatever maxmemory is. They are shares of the smallest member's memory, so
// there are none until the leader has logged that.
const (
	errKeysTooLarge Error = "OOM the keys would grow too far past 'maxmemory': delete some, or write less at a time"
	errLocksFull    Error = "OOM the locks and their waiters take all the memory that they may: release some"
	errWatchesFull  Error = "OOM the watched keys take all the memory that they may"
	errScriptsFull  Error = "OOM the stored scripts take all the memory that they may: use SCRIPT FLUSH"
)

// What an element takes of a command's working memory, in a slice or a map that grows.
const listedBytes, mappedBytes = 48, 48

// ceiling returns the size that the keys must not pass, even in the middle of a
// transaction or a script. What would kill one replica would kill all, and again at each replay.
func (s *State) ceiling() int64 {
	if s.Memory == 0 {
		return math.MaxInt64
	}
	allowed := max(s.Settings.MaxMemory, s.Memory.Keys())
	return allowed + min(s.Memory.Overshoot(), math.MaxInt64-allowed)
}

// room returns how far the keys are below the ceiling.
func (s *State) room() int64 { return s.ceiling() - s.Keys.Bytes() }

// checkGrowth refuses to add bytes for which there is no room. A command that Builds
// calls it before it takes them.
func (c *Call) checkGrowth(bytes int64) {
	if bytes > 0 && bytes > c.State.room() {
		c.exceed(errKeysTooLarge)
	}
}

// checkStore is checkGrowth for a value that is to take the place of a key's.
func (c *Call) checkStore(key string, bytes int64) {
	if bytes > c.State.room() {
		c.checkGrowth(bytes - c.Keys.Get(key).Bytes(""))
	}
}

// checkScratch refuses a command whose working memory would be too large. That can be many
// times the size of the keys that it reads. It must be called before any change.
func (c *Call) checkScratch(bytes int64) {
	if most := c.State.Memory.Scratch(); most > 0 && bytes > most {
		c.exceed(Errorf("OOM '%s' would need more than %d MiB of working memory: ask for less at a time", c.Spec.Name, most/limits.MiB))
	}
}

// checkElements is checkScratch for some elements of one size.
func (c *Call) checkElements(count int, bytesEach int64) { c.checkScratch(int64(count) * bytesEach) }

// runIfRoom is the handler of a part of a transaction or a script. maxmemory does not
// stop those halfway, but the ceiling does.
func runIfRoom(c *Call) {
	if c.Spec.Has(Grows) {
		c.checkGrowth(1)
	}
	runIfPermitted(c)
}

// mustBeUndoable reports whether a transaction may meet the ceiling, and can then be
// undone. It cannot if it runs a script that may write, which is undone on its own, or changes
// more than keys and locks. Its commands then fail one by one.
func (s *State) mustBeUndoable(commands []queued) bool {
	const argumentBytes = 256 // more than a key or an element takes beside its text
	mayBuild, bytes := false, int64(0)
	for _, q := range commands {
		if q.spec.Has(Write) && (q.runsScript() || q.spec.Has(NoScript)) {
			return false
		}
		mayBuild = mayBuild || q.spec.Has(Builds) || q.spec.Name == "lock.guard"
		for _, arg := range q.args {
			bytes += argumentBytes + int64(len(arg))
		}
	}
	return s.Memory > 0 && (mayBuild || bytes > s.room())
}

func (q queued) runsScript() bool {
	name := q.spec.Name
	if name == "lock.guard" {
		name = lowerKeyword(q.args[guardedAt])
	}
	return slices.Contains(scriptRunners, name)
}

// checkLockRoom refuses a request that would add to a lock table that is full. Those who
// hold or wait can always ask again, renew and release.
func (c *Call) checkLockRoom(request lock.Request) {
	if s := c.State; s.Memory > 0 && s.Locks.Bytes() > s.Memory.Locks() && !s.Locks.IsRepeat(request) {
		c.exceed(errLocksFull)
	}
}

// checkWatchRoom refuses a WATCH that does not fit. The EXEC that follows then does nothing.
func (c *Call) checkWatchRoom(keys []string) {
	if s := c.State; s.Memory > 0 && s.Keys.WatchBytes()+keyspace.WatchBytes(keys...) > s.Memory.Watches() {
		c.Fail(errWatchesFull)
	}
}

// checkScriptRoom refuses to load a new script that does not fit.
func (c *Call) checkScriptRoom(sha, source string) {
	s := c.State
	if _, known := s.Scripts.Source(sha); !known && s.Memory > 0 && int64(s.Scripts.Bytes()+len(source)) > s.Memory.StoredScripts() {
		c.Fail(errScriptsFull)
	}
}

// checkStagingRoom bounds all the restores in progress together.
func (c *Call) checkStagingRoom() {
	var bytes int64
	for _, s := range c.State.restores {
		bytes += s.keys.Bytes()
		for _, piece := range s.unfinished {
			bytes += 2 * int64(len(piece)) // it is copied when its chunk is complete
		}
	}
	if bytes > c.State.ceiling() {
		c.Fail("OOM the restores in progress would together need more than 'maxmemory'")
	}
}
