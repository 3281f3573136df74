package fsm

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// A snapshot is a stream of package wire, in checksummed frames. It begins with
// snapshotMagic and the version of its format, and goes on with the sections that its
// level has, in their order.
const (
	// untaggedSnapshot has only the contents of the sections.
	untaggedSnapshot = 1
	// taggedSnapshot begins with the level, has each section's name before its content,
	// and ends with an empty name. A section that is missing is read as empty.
	taggedSnapshot = 2

	snapshotMagic = "latchkey snapshot"
)

// Snapshot is a Machine frozen in time. It may be used while writes go on.
type Snapshot struct {
	Progress Progress
	members  []Member
	state    *state.Snapshot

	memoryLimits MemoryLimits
	master       Master
}

// Snapshot freezes the machine, in the same short time at any size.
func (m *Machine) Snapshot() *Snapshot {
	return &Snapshot{Progress: m.progress, members: slices.Clone(m.members), state: m.state.Snapshot(), memoryLimits: m.memoryLimits, master: m.master}
}

// Encode writes the snapshot to w, in the format of its level. Equal states give
// equal bytes, whichever release writes them.
func (s *Snapshot) Encode(w io.Writer) error {
	e := wire.NewStreamEncoder(w)
	e.Text(snapshotMagic)
	tag := func(string) {}
	if s.state.Level.Has(level.TaggedSnapshots) {
		e.Uint(taggedSnapshot)
		e.Uint(uint64(s.state.Level))
		tag = e.Text
	} else {
		e.Uint(untaggedSnapshot)
	}
	for _, section := range sections {
		if section.since <= s.state.Level {
			tag(section.name)
			section.encode(s, e)
		}
	}
	tag("")
	return e.Close()
}

// Digest returns a hash of the whole replicated state, in hexadecimal.
func (s *Snapshot) Digest() string {
	hash := sha256.New()
	_ = s.Encode(hash) // a hash takes any write
	return hex.EncodeToString(hash.Sum(nil))
}

// Restore builds a new Machine from an encoded snapshot. The error for one that a later
// release has written is wire.ErrTooNew.
func Restore(r io.Reader, observer Observer) (*Machine, error) {
	d := wire.NewStreamDecoder(r)
	if d.Text() != snapshotMagic {
		d.Failf("this is not a snapshot")
	}
	m := New(observer)
	switch d.Version("the snapshot", taggedSnapshot) {
	case untaggedSnapshot:
		m.decodeUntagged(d)
	case taggedSnapshot:
		m.decodeTagged(d)
	}
	if err := d.Close(); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Machine) decodeUntagged(d *wire.Decoder) {
	for _, section := range sections {
		if section.since <= level.First {
			section.decode(m, d)
		}
	}
}

func (m *Machine) decodeTagged(d *wire.Decoder) {
	m.state.DecodeLevel(d)
	last := -1
	for name := d.Text(); name != ""; name = d.Text() {
		switch i := slices.IndexFunc(sections, func(s section) bool { return s.name == name }); {
		case i < 0:
			d.Failf("the snapshot has the section %.64q, which this release does not know: %w", name, wire.ErrTooNew)
		case i <= last || sections[i].since > m.Level():
			d.Failf("the section %q is out of place", name)
		default:
			sections[i].decode(m, d)
			last = i
		}
	}
}

// WriteBackup writes the snapshot to w as a backup of the cluster with an id, taken
// at a time.
func (s *Snapshot) WriteBackup(w io.Writer, cluster string, now logical.Time, scope backup.Scope) error {
	at := s.Progress.instant(now)
	return s.state.WriteBackup(w, backup.Header{Cluster: cluster, Index: uint64(s.Progress.Index)}, at, scope)
}
