package fsm

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// SnapshotVersion is the format of snapshots that this release writes. A
// snapshot is a stream of package wire, in checksummed frames:
//
//	snapshotMagic, version
//	index, term, time, offset, verified
//	count, and for each member: node, nonce, address, version, level, incarnation, sequence
//	the command.Snapshot
const SnapshotVersion = 1

const snapshotMagic = "latchkey snapshot"

// Snapshot is a Machine frozen in time. It may be used while writes go on.
type Snapshot struct {
	Progress Progress
	members  []Member
	state    *command.Snapshot
}

// Snapshot freezes the machine, in the same short time at any size.
func (m *Machine) Snapshot() *Snapshot {
	return &Snapshot{Progress: m.progress, members: slices.Clone(m.members), state: m.state.Snapshot()}
}

// Encode writes the snapshot to w. Equal states give equal bytes.
func (s *Snapshot) Encode(w io.Writer) error {
	e := wire.NewStreamEncoder(w)
	e.Text(snapshotMagic)
	e.Uint(SnapshotVersion)
	e.Uint(uint64(s.Progress.Index))
	e.Uint(uint64(s.Progress.Term))
	e.Int(int64(s.Progress.Time))
	e.Int(int64(s.Progress.Clock.Offset))
	e.Bool(s.Progress.Clock.Verified)
	e.Count(len(s.members))
	for _, member := range s.members {
		member.encodeFields(e)
		e.Uint(uint64(member.Incarnation))
		e.Uint(member.Sequence)
	}
	s.state.Encode(e)
	return e.Close()
}

// Digest returns a hash of the whole replicated state, in hexadecimal.
func (s *Snapshot) Digest() string {
	hash := sha256.New()
	_ = s.Encode(hash) // a hash takes any write
	return hex.EncodeToString(hash.Sum(nil))
}

// Restore builds a new Machine from an encoded snapshot.
func Restore(r io.Reader, observer Observer) (*Machine, error) {
	d := wire.NewStreamDecoder(r)
	if d.Text() != snapshotMagic {
		d.Failf("this is not a snapshot")
	}
	if version := d.Uint(); d.Err() == nil && version != SnapshotVersion {
		return nil, &VersionError{What: "snapshot", Found: version, Known: SnapshotVersion}
	}
	m := &Machine{observer: observer}
	m.progress = Progress{
		Index: Index(d.Uint()),
		Term:  Term(d.Uint()),
		Time:  logical.Time(d.Int()),
		Clock: Clock{Offset: logical.Offset(d.Int()), Verified: d.Bool()},
	}
	for range d.Items() {
		m.members = append(m.members, Member{Hello: decodeHello(d), Incarnation: ticket.Incarnation(d.Uint()), Sequence: d.Uint()})
	}
	m.state = command.DecodeState(d, command.NewTable(), observer)
	if err := d.Close(); err != nil {
		return nil, err
	}
	return m, nil
}
