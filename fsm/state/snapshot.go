package state

import (
	"io"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Snapshot is a State frozen in time. It may be encoded while writes go on.
type Snapshot struct {
	Level level.Level

	seed      datastructs.Seed
	settings  Settings
	users     *acl.Users
	keys      *keyspace.Snapshot
	locks     *lock.Snapshot
	scripts   *script.Store
	libraries *script.Libraries
	restores  frozenRestores

	lastBackup logical.Unix

	shards      *shard.State
	subscribers *pubsub.Table
	history     lock.History
	following   Following
}

// Snapshot freezes the state in constant time. It counts as a write.
func (s *State) Snapshot() *Snapshot {
	return &Snapshot{
		Level:     s.Level,
		seed:      s.Seed,
		settings:  s.Settings,
		users:     s.Users,
		keys:      s.Keys.Snapshot(),
		locks:     s.Locks.Snapshot(),
		scripts:   s.Scripts.Clone(),
		libraries: s.Libraries.Clone(),
		restores:  s.Restores.freeze(),

		lastBackup: s.LastBackup,

		shards:      s.Shards,
		subscribers: s.Subscribers.Clone(),
		history:     s.history,
		following:   s.following,
	}
}

// Section is one part of an encoded snapshot.
type Section struct {
	// Name is its tag, and part of the format.
	Name string
	// Since is the first level that has it. It is left out in level 1's sections.
	Since level.Level
	// Encode gives equal bytes for equal states.
	Encode func(*Snapshot, *wire.Encoder)
	// Decode fills in a new State, into which the sections before this one have been decoded.
	Decode func(*State, *wire.Decoder)
}

// Sections is in the order in which they are written. New state gets a row at the end, unless
// the decoding of another section depends on it.
var Sections = []Section{
	{Name: "seed",
		Encode: func(s *Snapshot, e *wire.Encoder) { e.Uint(uint64(s.seed)) },
		Decode: func(s *State, d *wire.Decoder) { *s = *New(datastructs.Seed(d.Uint()), 0, s.Level, s.Observer) }},
	{Name: "level",
		Encode: func(s *Snapshot, e *wire.Encoder) { e.Uint(uint64(s.Level)) },
		Decode: (*State).DecodeLevel},
	{Name: "settings",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.settings.encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Settings = decodeSettings(d, s.Level) }},
	{Name: "users",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.users.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Users = acl.Decode(d) }},
	{Name: "shards", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.shards.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Shards = shard.Decode(d) }},
	{Name: "keys",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.keys.Encode(e) },
		Decode: (*State).decodeKeys},
	{Name: "locks",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.locks.Encode(e) },
		Decode: (*State).decodeLocks},
	{Name: "scripts",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.scripts.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Scripts = script.DecodeStore(d, s.Seed) }},
	{Name: "libraries",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.libraries.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Libraries = script.DecodeLibraries(d, s.Seed) }},
	{Name: "restores",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.restores.encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Restores = decodeRestores(d, s.Seed, s.Shards != nil) }},
	{Name: "subscribers", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.subscribers.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Subscribers = pubsub.Decode(d) }},
	{Name: "claims", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.locks.EncodeDetails(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Locks.DecodeDetails(d) }},
	{Name: "history", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.history.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.history.Decode(d) }},
	{Name: "attachments", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.keys.EncodeAttachments(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Keys.DecodeAttachments(d) }},
	{Name: "feeds", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.keys.EncodeFeeds(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Keys.DecodeFeeds(d) }},
	{Name: "last backup", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { e.Int(int64(s.lastBackup)) },
		Decode: func(s *State, d *wire.Decoder) { s.LastBackup = logical.Unix(d.Int()) }},
	{Name: "following", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.following.encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.SetFollowing(decodeFollowing(d)) }},
}

func (s *State) decodeKeys(d *wire.Decoder) {
	if s.Shards != nil {
		s.Keys.OrderBySlot()
	}
	s.Keys.Decode(d)
}

func (s *State) decodeLocks(d *wire.Decoder) {
	s.Locks = lock.Decode(d, s.Seed, s.Observer)
	if s.Shards != nil {
		s.Locks.OrderBySlot()
	}
}

// DecodeLevel reads a snapshot's level, and takes it on. It stops at one that is too
// new, whose sections could pass for damage.
func (s *State) DecodeLevel(d *wire.Decoder) {
	switch found := level.Level(d.Uint()); {
	case found < level.First:
		d.Failf("there is no level %d", found)
	case found > level.Latest:
		d.Failf("the snapshot is of level %d, and this release follows levels up to %d: %w", found, level.Latest, wire.ErrTooNew)
	default:
		s.Upgrade(found)
	}
}

// WriteBackup writes the keys, scripts and functions to w, under a header whose
// counts it fills in. at is when the snapshot was taken.
func (s *Snapshot) WriteBackup(w io.Writer, header backup.Header, at *logical.Instant, scope backup.Scope) error {
	keys, count := s.keys.All(), s.keys.Len()
	if scope.Slots != nil || (scope.HasSetup && s.Level.Has(level.SetupInBackups)) {
		header.Setup = s.setup()
	}
	if scope.Slots != nil {
		header.Slots = scope.Slots.Within(s.shards.Served())
		header.Setup.Feeds = slices.DeleteFunc(header.Setup.Feeds, func(f backup.Feed) bool { return !header.Slots[slot.Of(f.Stream)] })
		keys, count = s.keys.InSlots(header.Slots), 0
		for range keys {
			count++
		}
	}
	libraries := s.libraries.All()
	header.Taken, header.Keys = at.Unix(at.Now), int64(count)
	header.Scripts, header.Libraries = int64(s.scripts.Len()), int64(len(libraries))
	return backup.Write(w, header, func(chunker *backup.Chunker) {
		chunker.Token(int64(s.locks.LastToken()))
		for source, loaded := range s.scripts.All() {
			chunker.Script(source, loaded)
		}
		for _, library := range libraries {
			chunker.Library(library.Source)
		}
		for item := range keys {
			item.Describe(chunker, at)
			if chunker.Err() != nil {
				return
			}
		}
	})
}
