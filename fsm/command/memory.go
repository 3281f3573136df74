package command

import "github.com/latchkey-kv/latchkey/internal/limits"

// ErrKeysTooLarge refuses what would take the keys past State.Ceiling.
const ErrKeysTooLarge Error = "OOM the keys would grow too far past 'maxmemory': delete some, or write less at a time"

// What an element takes of a command's working memory.
const (
	ListedBytes = 48 // in a slice that grows
	MappedBytes = 48 // in a map that grows
	SortedBytes = 64 // while it is put in order
)

// CheckGrowth refuses to add bytes for which there is no room. A command with the flag
// Builds must call it before it allocates them.
func (c *Call) CheckGrowth(bytes int64) {
	if bytes > 0 && bytes > c.State.Room() {
		c.Exceed(ErrKeysTooLarge)
	}
}

// CheckStore is CheckGrowth for a value that is to take the place of a key's.
func (c *Call) CheckStore(key string, bytes int64) {
	if bytes > c.State.Room() {
		c.CheckGrowth(bytes - c.Keys.Get(key).Bytes(""))
	}
}

// CheckScratch refuses a command whose working memory would be too large. That can be many
// times the size of the keys that it reads. It must be called before any change.
func (c *Call) CheckScratch(bytes int64) {
	if most := c.State.Memory.Scratch(); most > 0 && bytes > most {
		c.Exceed(Errorf("OOM '%s' would need more than %d MiB of working memory: ask for less at a time", c.Spec.Name, most/limits.MiB))
	}
}

// CheckElements is CheckScratch for some elements of one size.
func (c *Call) CheckElements(count int, bytesEach int64) { c.CheckScratch(int64(count) * bytesEach) }

// refuseGrowth is for a full store, which still sends a client to the shard that has its slot.
func refuseGrowth(c *Call) {
	if c.State.Shards != nil {
		c.route()
	}
	c.Fail(ErrOOM)
}

// runIfRoom is runIfPermitted for a part of a transaction or a script. maxmemory does not
// stop those halfway, but the ceiling does.
func runIfRoom(c *Call) {
	if c.Spec.Has(Grows) {
		c.CheckGrowth(1)
	}
	runIfPermitted(c)
}

// CheckWork refuses a command that would go through, or build, too many bytes.
func (c *Call) CheckWork(bytes int64) {
	if bytes > limits.WorkBytes {
		c.Exceed(Errorf("ERR %s would exceed the limit of %d MiB of data for one command: work on less at a time",
			c.Spec.Title(), limits.WorkBytes/limits.MiB))
	}
}
