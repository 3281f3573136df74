package command

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// restoreMode says what a restore does to the data that is there. The numbers
// are part of the snapshot format.
type restoreMode int

const (
	restoreIfEmpty restoreMode = iota
	restoreReplace
	restoreOneKey
)

var restoreModes = map[string]restoreMode{"IFEMPTY": restoreIfEmpty, "REPLACE": restoreReplace, "ONEKEY": restoreOneKey}

// staging is a restore in progress. No command but its own can see what it holds.
type staging struct {
	stagingProgress
	// Nothing in keys expires, since a value may be half built.
	keys      *keyspace.Keyspace
	scripts   *script.Store
	libraries *script.Libraries
}

type stagingProgress struct {
	name string
	mode restoreMode
	// deadline is when it counts as abandoned.
	deadline logical.Time
	pieces   int64
	// unfinished has the pieces so far of a chunk. It is only appended to.
	unfinished []string
	lastToken  int64
	committed  bool
}

func newStaging(name string, mode restoreMode, seed datastructs.Seed) *staging {
	s := &staging{stagingProgress: stagingProgress{name: name, mode: mode}}
	s.clear(seed)
	return s
}

func (s *staging) clear(seed datastructs.Seed) {
	s.keys, s.scripts, s.libraries = keyspace.New(seed, NoObserver{}), script.NewStore(seed), script.NewLibraries(seed)
}

// restores is the restores in progress, in the order in which they began.
type restores []*staging

func (r restores) named(name string) *staging {
	if i := slices.IndexFunc(r, func(s *staging) bool { return s.name == name }); i >= 0 {
		return r[i]
	}
	return nil
}

func (r restores) nextDeadline() (deadline logical.Time) {
	for _, s := range r {
		deadline = logical.Earliest(deadline, s.deadline)
	}
	return deadline
}

func (s *State) dropRestore(dropped *staging) {
	s.restores = slices.DeleteFunc(s.restores, func(other *staging) bool { return other == dropped })
	if bytes := dropped.keys.Bytes(); bytes > 0 {
		s.Observer.Discarded(0, bytes)
	}
}

func (s *State) dropAbandonedRestores(at *logical.Instant) {
	for i := len(s.restores) - 1; i >= 0; i-- {
		if at.Passed(s.restores[i].deadline) {
			s.dropRestore(s.restores[i])
		}
	}
}

type frozenRestores []frozenStaging

type frozenStaging struct {
	stagingProgress
	keys      *keyspace.Snapshot
	scripts   *script.Store
	libraries *script.Libraries
}

func (r restores) freeze() (frozen frozenRestores) {
	for _, s := range r {
		frozen = append(frozen, frozenStaging{s.stagingProgress, s.keys.Snapshot(), s.scripts.Clone(), s.libraries.Clone()})
	}
	return frozen
}

func (r frozenRestores) encode(e *wire.Encoder) {
	e.Count(len(r))
	for _, s := range r {
		e.Text(s.name)
		e.Uint(uint64(s.mode))
		e.Int(int64(s.deadline))
		e.Int(s.pieces)
		e.Int(s.lastToken)
		e.Bool(s.committed)
		e.Count(len(s.unfinished))
		for _, piece := range s.unfinished {
			e.Text(piece)
		}
		s.keys.Encode(e)
		s.scripts.Encode(e)
		s.libraries.Encode(e)
	}
}

func decodeRestores(d *wire.Decoder, seed datastructs.Seed) (r restores) {
	for range d.Items() {
		s := &staging{stagingProgress: stagingProgress{
			name: strings.Clone(d.Text()), mode: restoreMode(d.Below(len(restoreModes))),
			deadline: logical.Time(d.Int()), pieces: d.Int(), lastToken: d.Int(), committed: d.Bool(),
		}}
		for range d.Items() {
			s.unfinished = append(s.unfinished, strings.Clone(d.Text()))
		}
		s.keys = keyspace.Decode(d, seed, NoObserver{})
		s.scripts, s.libraries = script.DecodeStore(d, seed), script.DecodeLibraries(d, seed)
		r = append(r, s)
	}
	return r
}
