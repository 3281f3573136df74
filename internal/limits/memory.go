package limits

// Memory is what a node may use, in bytes. Its methods share that out. What must be the
// same on every replica is a share of the smallest member's Memory.
type Memory int64

// LeastMemory is what an empty node needs.
const LeastMemory Memory = 32 * MiB

// Keys is the default of maxmemory. The collector needs room, and a node that writes or
// installs a snapshot can hold two copies of the data.
func (m Memory) Keys() int64 { return int64(m / 3) }

// Overshoot is how far past maxmemory the keys may grow. A transaction or a script is
// judged by maxmemory only when it starts, and so is a command that builds a value.
func (m Memory) Overshoot() int64 { return int64(m / 6) }

// Locks bounds the grants and the waiters. They have a share of their own, so that a
// full keyspace stops no lock.
func (m Memory) Locks() int64 { return int64(m / 8) }

// LockHistory bounds the history of locks.
func (m Memory) LockHistory() int64 { return min(int64(m/32), LockHistoryBytes) }

// Watches bounds the keys that clients WATCH.
func (m Memory) Watches() int64 { return int64(m / 16) }

// Clients is the default of maxmemory-clients.
func (m Memory) Clients() int64 { return int64(m / 8) }

// Connections bounds the clients of a node. Each has a stack and small buffers, which
// maxmemory-clients does not count.
func (m Memory) Connections() int { return int(min(m/(64*KiB), Connections)) }

// Request bounds one request or transaction. The node that receives it holds about seven
// copies on its way into the log, with those that wait for the collector.
func (m Memory) Request() int64 { return min(int64(m/24), RequestBytes) }

// Reply bounds the reply to one read. As its buffer grows, it leaves several copies for the collector.
func (m Memory) Reply() int64 { return min(int64(m/6), ReplyBytes) }

// WriteReplies bounds the replies to the writes of one pipeline. It has room for them to
// pop all the keys.
func (m Memory) WriteReplies() int64 { return min(m.Keys(), WriteRepliesBytes) }

// Script bounds what one run of a script holds.
func (m Memory) Script() int64 { return min(int64(m/4), ScriptBytes) }

// Scratch bounds the working memory of one command, such as a union's or a sort's.
func (m Memory) Scratch() int64 { return int64(m / 6) }

// StoredScripts bounds the sources that EVALSHA can run, for SCRIPT LOAD.
func (m Memory) StoredScripts() int64 { return int64(m / 6) }

// TrackedKeys bounds what a node remembers of its clients' caches.
func (m Memory) TrackedKeys() int64 { return min(int64(m/16), TrackedKeyBytes) }

// Topics bounds the channels and patterns of one node's subscribers.
func (m Memory) Topics() int64 { return min(int64(m/32), TopicBytes) }

// EvictionSlack is how far writes may take the keys past a maxmemory while the leader chooses what
// to evict. It has room for the batches that are in flight, and stays well within Overshoot.
func (m Memory) EvictionSlack(maxMemory int64) int64 {
	slack := maxMemory/16 + 4*MiB
	if m == 0 {
		return slack
	}
	return min(slack, m.Overshoot()/4)
}
