package storage

import (
	"cmp"
	"errors"

	"github.com/hashicorp/go-hclog"
)

// Position names an entry of the log.
type Position struct{ Term, Index uint64 }

// Later returns the position that ends the more complete log, by Raft's rule: the
// higher term, and within a term the higher index.
func (p Position) Later(other Position) Position {
	if cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index)) < 0 {
		return other
	}
	return p
}

// Inspect checks the stores and changes nothing. It calls look with the stores, and with the
// position of the last entry that they hold, in the log or in the snapshot.
func (d *Dir) Inspect(fatal func(error), look func(s *Stores, last Position) error) (err error) {
	if err := d.checkBolt(); err != nil {
		return err
	}
	s, err := d.open(readOnly, hclog.NewNullLogger(), fatal)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	found, err := s.check(d.Identity.Joined > 0)
	if err != nil {
		return err
	}
	if id := s.Snapshots.Latest().ID; id != "" {
		_, content, err := s.Snapshots.Open(id) // which checks all of it
		if err != nil {
			return err
		}
		content.Close()
	}
	return look(s, found.last)
}
