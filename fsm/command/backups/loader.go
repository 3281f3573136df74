package backups

import (
	"errors"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// addPiece takes a piece, and loads the chunk that it completes unless there is more.
func addPiece(s *state.Restore, c *command.Call, piece string, more bool) {
	s.Pieces++
	s.Unfinished = append(s.Unfinished, strings.Clone(piece))
	size := 0
	for _, piece := range s.Unfinished {
		size += max(len(piece), limits.KiB) // the minimum bounds the number of pieces too
	}
	if size > limits.BackupChunkBytes {
		c.Failf("ERR a chunk exceeds the limit of %d MiB", limits.BackupChunkBytes/limits.MiB)
	}
	checkStagingRoom(c)
	if more {
		return
	}
	chunk := make([]byte, 0, size)
	for _, piece := range s.Unfinished {
		chunk = append(chunk, piece...)
	}
	s.Unfinished = nil
	loadChunk(loader{builder: builder{c: c}, staging: s, only: c.State.Shards}, chunk)
	checkStagingRoom(c)
	bytes, limit := s.Keys.Bytes(), c.State.MaxMemory()
	if s.Mode == state.RestoreOneKey {
		bytes += c.State.Keys.Bytes()
	} else { // a full store's last write took it past maxmemory, and a backup of that store must still fit
		bytes -= min(c.State.Memory.Overshoot(), limit/2)
	}
	if limit > 0 && bytes > limit {
		c.Fail("OOM the restored keys would need more than 'maxmemory'")
	}
}

func loadChunk(l loader, chunk []byte) {
	c, latest := l.c, uint64(backup.Version)
	if c.State.Level.Has(level.DumpsOfAnyVersion) {
		latest = backup.LatestVersion
	}
	if err := backup.DecodeChunkUpTo(latest, chunk, &l); errors.Is(err, wire.ErrTooNew) {
		c.Failf("ERR %v", err)
	} else if err != nil {
		c.Failf("%s: %v", command.ErrBadData, err)
	}
	l.store()
}

// loader is a backup.Visitor that adds to a staging.
type loader struct {
	builder
	staging *state.Restore
	// only, unless it is nil, is the shard whose keys are taken.
	only   *shard.State
	key    backup.Key
	hasKey bool
	// frozen is a time at which no deadline has passed.
	frozen logical.Instant
}

func (l *loader) Key(key backup.Key) {
	l.store()
	if l.only != nil && (key.DB != 0 || !l.only.Serves(slot.Of(key.Name))) {
		l.c.Failf("ERR the key '%s' of database %d is not this shard's", command.Clip(key.Name), key.DB)
	}
	view := l.staging.Keys.View(key.DB, &l.frozen)
	l.key, l.hasKey, l.value = key, true, view.Get(key.Name).Clone() // a snapshot may share it
	l.require(l.value.Exists() == key.Continued)
	l.require(key.Continued || l.staging.Mode != state.RestoreOneKey || l.staging.Keys.Bytes() == 0)
}

// store puts away the value that was being built, if any.
func (l *loader) store() {
	if !l.hasKey {
		return
	}
	l.require(l.value.Exists())
	if l.key.Deadline != 0 {
		l.value.Deadline = l.c.At.At(l.key.Deadline)
	}
	view := l.staging.Keys.View(l.key.DB, &l.frozen)
	view.Put(l.key.Name, l.value, keyspace.Silent)
}

func (l *loader) Token(last int64) { l.staging.LastToken = last }

func (l *loader) Script(source string, loaded bool) {
	sha := script.SHA(source)
	_, err := script.Compile(sha, source)
	l.c.FailOn(err)
	if loaded {
		l.c.FailOn(l.staging.Scripts.Load(sha, source))
	} else {
		l.staging.Scripts.Use(sha, source)
	}
}

func (l *loader) Library(source string) {
	more, err := script.ReadLibraries(source)
	l.c.FailOn(err)
	libraries, err := l.staging.Libraries.With(more)
	l.c.FailOn(err)
	l.staging.Libraries = libraries
}

// LoadKeys builds the keys of slots that have moved, aside.
func LoadKeys(c *command.Call, chunks [][]byte) *keyspace.Keyspace {
	staging := state.NewRestore("", state.RestoreReplace, c.State.Seed)
	for _, chunk := range chunks {
		loadChunk(loader{builder: builder{c: c}, staging: staging}, chunk)
	}
	return staging.Keys
}
