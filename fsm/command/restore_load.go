package command

import (
	"errors"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// add takes a piece, and loads the chunk that it completes unless there is more.
func (s *staging) add(c *Call, piece string, more bool) {
	s.pieces++
	s.unfinished = append(s.unfinished, strings.Clone(piece))
	size := 0
	for _, piece := range s.unfinished {
		size += max(len(piece), limits.KiB) // which bounds their number too
	}
	if size > limits.BackupChunkBytes {
		c.Failf("ERR a chunk exceeds the limit of %d MiB", limits.BackupChunkBytes/limits.MiB)
	}
	c.checkStagingRoom()
	if more {
		return
	}
	chunk := make([]byte, 0, size)
	for _, piece := range s.unfinished {
		chunk = append(chunk, piece...)
	}
	s.unfinished = nil
	l := loader{builder: builder{c: c}, staging: s}
	if err := backup.DecodeChunk(chunk, &l); errors.Is(err, wire.ErrTooNew) {
		c.Failf("ERR %v", err)
	} else if err != nil {
		c.Failf("%s: %v", errBadData, err)
	}
	l.store()
	c.checkStagingRoom()
	bytes, limit := s.keys.Bytes(), c.State.MaxMemory()
	if s.mode == restoreOneKey {
		bytes += c.State.Keys.Bytes()
	} else { // the last write to a full store has taken it past maxmemory, and its backup must fit
		bytes -= min(c.State.Memory.Overshoot(), limit/2)
	}
	if limit > 0 && bytes > limit {
		c.Fail("OOM the restored keys would need more than 'maxmemory'")
	}
}

// loader is a backup.Visitor that adds to a staging.
type loader struct {
	builder
	staging *staging
	key     backup.Key
	hasKey  bool
	// frozen is a time at which no deadline has passed.
	frozen logical.Instant
}

func (l *loader) Key(key backup.Key) {
	l.store()
	view := l.staging.keys.View(key.DB, &l.frozen)
	l.key, l.hasKey, l.value = key, true, view.Get(key.Name).Clone() // a snapshot may share it
	l.require(l.value.Exists() == key.Continued)
	l.require(key.Continued || l.staging.mode != restoreOneKey || l.staging.keys.Bytes() == 0)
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
	view := l.staging.keys.View(l.key.DB, &l.frozen)
	view.Put(l.key.Name, l.value, keyspace.Silent)
}

func (l *loader) Token(last int64) { l.staging.lastToken = last }

func (l *loader) Script(source string, loaded bool) {
	sha := script.SHA(source)
	_, err := script.Compile(sha, source)
	if l.c.failOnScriptError(err); loaded {
		l.c.failOnScriptError(l.staging.scripts.Load(sha, source))
	} else {
		l.staging.scripts.Use(sha, source)
	}
}

func (l *loader) Library(source string) {
	more, err := script.ReadLibraries(source)
	l.c.failOnScriptError(err)
	libraries, err := l.staging.libraries.With(more)
	l.c.failOnScriptError(err)
	l.staging.libraries = libraries
}
