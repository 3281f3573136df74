package state

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// RestoreMode says what a restore does to the data that is there. The numbers
// are part of the snapshot format.
type RestoreMode int

// The modes of RAFT.RESTORE BEGIN.
const (
	RestoreIfEmpty RestoreMode = iota
	RestoreReplace
	RestoreOneKey
	restoreModeCount
)

// Restore is a restore in progress. No command but its own can see what it holds.
type Restore struct {
	restoreProgress
	// Nothing in Keys expires, since a value may be half built.
	Keys      *keyspace.Keyspace
	Scripts   *script.Store
	Libraries *script.Libraries
}

type restoreProgress struct {
	name string
	Mode RestoreMode
	// Deadline is when the restore counts as abandoned.
	Deadline logical.Time
	Pieces   int64
	// Unfinished has the pieces so far of a chunk. It is only appended to.
	Unfinished []string
	LastToken  int64
	Committed  bool
}

// NewRestore returns a restore that holds nothing yet.
func NewRestore(name string, mode RestoreMode, seed datastructs.Seed) *Restore {
	s := &Restore{restoreProgress: restoreProgress{name: name, Mode: mode}}
	s.Clear(seed)
	return s
}

// Clear drops what the restore holds, and keeps its progress.
func (s *Restore) Clear(seed datastructs.Seed) {
	s.Keys, s.Scripts, s.Libraries = keyspace.New(seed, NoObserver{}), script.NewStore(seed), script.NewLibraries(seed)
}

// Restores is a list of restores in progress.
type Restores []*Restore

// Named returns the restore with a name, or nil.
func (r Restores) Named(name string) *Restore {
	if i := slices.IndexFunc(r, func(s *Restore) bool { return s.name == name }); i >= 0 {
		return r[i]
	}
	return nil
}

// ReplaceKeys reports whether any is to take the place of all the keys.
func (r Restores) ReplaceKeys() bool {
	return slices.ContainsFunc(r, func(s *Restore) bool { return s.Mode != RestoreOneKey })
}

func (r Restores) nextDeadline() (deadline logical.Time) {
	for _, s := range r {
		deadline = logical.Earliest(deadline, s.Deadline)
	}
	return deadline
}

// DropRestore forgets a restore, and tells the observer of the memory that this frees.
func (s *State) DropRestore(dropped *Restore) {
	s.Restores = slices.DeleteFunc(s.Restores, func(other *Restore) bool { return other == dropped })
	if bytes := dropped.Keys.Bytes(); bytes > 0 {
		s.Observer.Discarded(0, bytes)
	}
}

func (s *State) dropAbandonedRestores(at *logical.Instant) {
	for i := len(s.Restores) - 1; i >= 0; i-- {
		if at.Passed(s.Restores[i].Deadline) {
			s.DropRestore(s.Restores[i])
		}
	}
}

type frozenRestores []frozenRestore

type frozenRestore struct {
	restoreProgress
	keys      *keyspace.Snapshot
	scripts   *script.Store
	libraries *script.Libraries
}

func (r Restores) freeze() (frozen frozenRestores) {
	for _, s := range r {
		frozen = append(frozen, frozenRestore{s.restoreProgress, s.Keys.Snapshot(), s.Scripts.Clone(), s.Libraries.Clone()})
	}
	return frozen
}

func (r frozenRestores) encode(e *wire.Encoder) {
	e.Count(len(r))
	for _, s := range r {
		e.Text(s.name)
		e.Uint(uint64(s.Mode))
		e.Int(int64(s.Deadline))
		e.Int(s.Pieces)
		e.Int(s.LastToken)
		e.Bool(s.Committed)
		e.Count(len(s.Unfinished))
		for _, piece := range s.Unfinished {
			e.Text(piece)
		}
		s.keys.Encode(e)
		s.scripts.Encode(e)
		s.libraries.Encode(e)
	}
}

func decodeRestores(d *wire.Decoder, seed datastructs.Seed, isShard bool) (r Restores) {
	for range d.Items() {
		s := &Restore{restoreProgress: restoreProgress{
			name: strings.Clone(d.Text()), Mode: RestoreMode(d.Below(int(restoreModeCount))),
			Deadline: logical.Time(d.Int()), Pieces: d.Int(), LastToken: d.Int(), Committed: d.Bool(),
		}}
		for range d.Items() {
			s.Unfinished = append(s.Unfinished, strings.Clone(d.Text()))
		}
		s.Keys = keyspace.New(seed, NoObserver{})
		if isShard {
			s.Keys.OrderBySlot()
		}
		s.Keys.Decode(d)
		s.Scripts, s.Libraries = script.DecodeStore(d, seed), script.DecodeLibraries(d, seed)
		r = append(r, s)
	}
	return r
}
