package push

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/resp"
)

// Cache is the copy of some keys that one client keeps. As in Redis, a key's
// name counts and its database does not.
type Cache struct {
	// Owner reads the keys, and Target, whose id is TargetID, is told of changes.
	Owner, Target *Mailbox
	TargetID      int64
	// NoLoop leaves out the changes that the owner makes.
	NoLoop bool
	// Broadcast follows prefixes, and not the keys that the owner has read.
	Broadcast bool
}

// Tracker knows which caches may hold which keys. The zero Tracker is empty.
type Tracker struct {
	// MaxBytes bounds what it remembers of reads. It must be set before the first.
	MaxBytes int64
	// MaxKeys bounds the keys that have been read, unless it is 0.
	MaxKeys atomic.Int64

	count atomic.Int64 // of caches

	mu     sync.Mutex
	caches map[*Mailbox]Cache // by owner
	// writer is the owner whose command is being applied, if any.
	writer *Mailbox

	readers   map[string][]*Mailbox
	reads     map[read]struct{} // the same pairs, to look one up
	readBytes int

	broadcasts map[broadcast]*changes
	unsent     []broadcast
}

type read struct {
	owner *Mailbox
	key   string
}

// broadcast is an owner's interest in every key with a prefix.
type broadcast struct {
	owner  *Mailbox
	prefix string
}

// changes are the keys that the entry being applied has changed so far.
type changes struct{ keys []string }

// IsEmpty reports whether no client is tracking.
func (t *Tracker) IsEmpty() bool { return t.count.Load() == 0 }

// Start begins to track a cache, or changes its settings and adds prefixes.
func (t *Tracker) Start(cache Cache, prefixes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.caches) == 0 {
		t.caches, t.broadcasts = map[*Mailbox]Cache{}, map[broadcast]*changes{}
		t.forgetReads()
	}
	t.caches[cache.Owner] = cache
	t.count.Store(int64(len(t.caches)))
	for _, prefix := range prefixes {
		t.broadcasts[broadcast{cache.Owner, prefix}] = &changes{}
	}
}

// Stop ends the tracking of an owner's cache, which has these prefixes. Its keys
// are forgotten when they next change.
func (t *Tracker) Stop(owner *Mailbox, prefixes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, prefix := range prefixes {
		delete(t.broadcasts, broadcast{owner, prefix})
	}
	delete(t.caches, owner)
	t.count.Store(int64(len(t.caches)))
	if len(t.caches) == 0 {
		t.forgetReads()
	}
}

// readOverhead is what a read takes in the maps, beside its key.
const readOverhead = 200

// Read records that an owner may now hold a key. Past the limits, other keys are
// invalidated to make room.
func (t *Tracker) Read(owner *Mailbox, key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.reads[read{owner, key}]; known {
		return
	}
	for victim := range t.readers {
		if int64(t.readBytes+len(t.reads)*readOverhead) < t.MaxBytes {
			break
		}
		t.invalidate(victim, nil)
	}
	if t.readers[key] == nil {
		t.trim(1)
	}
	key = strings.Clone(key)
	t.readers[key], t.reads[read{owner, key}] = append(t.readers[key], owner), struct{}{}
	t.readBytes += len(key)
}

// trimmedKeys is the most that are invalidated at a time for MaxKeys. All at once,
// the messages of a limit that has just been lowered could close the clients.
const trimmedKeys = 1024

// trim invalidates keys until MaxKeys has room for some more.
func (t *Tracker) trim(room int64) {
	most := t.MaxKeys.Load()
	excess := min(int64(len(t.readers))+room-most, trimmedKeys)
	if most == 0 || excess <= 0 {
		return
	}
	for victim := range t.readers {
		t.invalidate(victim, nil)
		if excess--; excess == 0 {
			return
		}
	}
}

// Invalidate tells an owner that a key may have changed.
func (t *Tracker) Invalidate(owner *Mailbox, key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tell(owner, invalidation([]string{strings.Clone(key)}))
}

// setWriter names the owner whose command is about to be applied, or nil.
func (t *Tracker) setWriter(owner *Mailbox) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writer = owner
}

// Changed invalidates a key. Those who follow prefixes are told by Flush.
func (t *Tracker) Changed(key string) {
	if t.IsEmpty() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.invalidate(key, t.writer)
	for b, changed := range t.broadcasts {
		if !strings.HasPrefix(key, b.prefix) || t.ignores(b.owner, t.writer) {
			continue
		}
		changed.keys = append(changed.keys, strings.Clone(key))
		if len(changed.keys) == 1 {
			t.unsent = append(t.unsent, b)
		}
	}
}

// Flush sends one message for each prefix under which keys have changed, and heeds a lower MaxKeys.
func (t *Tracker) Flush() {
	if t.IsEmpty() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, b := range t.unsent {
		if changed := t.broadcasts[b]; changed != nil && changed.keys != nil {
			slices.Sort(changed.keys)
			t.tell(b.owner, invalidation(slices.Compact(changed.keys)))
			changed.keys = nil
		}
	}
	t.unsent = nil
	t.trim(0)
}

// InvalidateAll tells every cache to forget everything.
func (t *Tracker) InvalidateAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	everything := invalidation(nil)
	for owner := range t.caches {
		t.tell(owner, everything)
	}
	t.forgetReads()
}

// TrackerStats are the sizes that INFO shows.
type TrackerStats struct{ Clients, Keys, Items, Prefixes int }

// Stats counts what is tracked.
func (t *Tracker) Stats() TrackerStats {
	t.mu.Lock()
	defer t.mu.Unlock()
	return TrackerStats{len(t.caches), len(t.readers), len(t.reads), len(t.broadcasts)}
}

func (t *Tracker) forgetReads() {
	t.readers, t.reads, t.readBytes = map[string][]*Mailbox{}, map[read]struct{}{}, 0
}

func (t *Tracker) ignores(owner, writer *Mailbox) bool {
	return owner == writer && t.caches[owner].NoLoop
}

func (t *Tracker) invalidate(key string, writer *Mailbox) {
	owners := t.readers[key]
	if len(owners) == 0 {
		return
	}
	m := invalidation([]string{key})
	for _, owner := range owners {
		if !t.ignores(owner, writer) && !t.caches[owner].Broadcast {
			t.tell(owner, m)
		}
		delete(t.reads, read{owner, key})
		t.readBytes -= len(key)
	}
	delete(t.readers, key)
}

func (t *Tracker) tell(owner *Mailbox, m *message) {
	switch cache, tracking := t.caches[owner]; {
	case !tracking:
	case cache.Target.IsClosed():
		owner.post(&message{write: func(w *resp.Writer) {
			if w.IsRESP3() {
				w.Push(2)
				w.Bulk("tracking-redir-broken")
				w.Int(cache.TargetID)
			}
		}})
	default:
		cache.Target.post(m)
	}
}

// invalidation is the message for some keys, or with nil for all of them.
func invalidation(keys []string) *message {
	return &message{write: func(w *resp.Writer) {
		if w.IsRESP3() {
			w.Push(2)
			w.Bulk("invalidate")
		} else {
			w.Push(3)
			w.Bulk("message")
			w.Bulk("__redis__:invalidate")
		}
		if keys == nil {
			w.Null()
		} else {
			w.Bulks(keys)
		}
	}}
}
