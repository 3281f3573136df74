package command

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/script"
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

	subscribers *pubsub.Table
}

// Snapshot freezes the state in constant time. It counts as a write.
func (s *State) Snapshot() *Snapshot {
	return &Snapshot{
		Level:     s.Level,
		seed:      s.seed,
		settings:  s.Settings,
		users:     s.Users,
		keys:      s.Keys.Snapshot(),
		locks:     s.Locks.Snapshot(),
		scripts:   s.Scripts.Clone(),
		libraries: s.Libraries.Clone(),
		restores:  s.restores.freeze(),

		subscribers: s.Subscribers.Clone(),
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
	// Decode fills in a State that is new, but for the sections before this one.
	Decode func(*State, *wire.Decoder)
}

// Sections is in the order in which they are written. New state gets a row at the end.
var Sections = []Section{
	{Name: "seed",
		Encode: func(s *Snapshot, e *wire.Encoder) { e.Uint(uint64(s.seed)) },
		Decode: func(s *State, d *wire.Decoder) { *s = *NewState(datastructs.Seed(d.Uint()), 0, s.Table, s.Observer) }},
	{Name: "level",
		Encode: func(s *Snapshot, e *wire.Encoder) { e.Uint(uint64(s.Level)) },
		Decode: (*State).DecodeLevel},
	{Name: "settings",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.settings.encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Settings = decodeSettings(d, s.Level) }},
	{Name: "users",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.users.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Users = acl.Decode(d) }},
	{Name: "keys",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.keys.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Keys = keyspace.Decode(d, s.seed, s.Observer) }},
	{Name: "locks",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.locks.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Locks = lock.Decode(d, s.seed, s.Observer) }},
	{Name: "scripts",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.scripts.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Scripts = script.DecodeStore(d, s.seed) }},
	{Name: "libraries",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.libraries.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Libraries = script.DecodeLibraries(d, s.seed) }},
	{Name: "restores",
		Encode: func(s *Snapshot, e *wire.Encoder) { s.restores.encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.restores = decodeRestores(d, s.seed) }},
	{Name: "subscribers", Since: 2,
		Encode: func(s *Snapshot, e *wire.Encoder) { s.subscribers.Encode(e) },
		Decode: func(s *State, d *wire.Decoder) { s.Subscribers = pubsub.Decode(d) }},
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
