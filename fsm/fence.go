package fsm

import (
	"cmp"
	"iter"

	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// fenceGrants is the most grants that a Fence names.
const fenceGrants = 256

// Fence says that a script in an earlier entry ends some grants. Every replica waits for it before
// it shows what the script has done, so that no Forecast renews those grants afterwards. The fence
// changes nothing, so it has no stamp, and a leader can log it before its term's clock has started.
type Fence struct {
	// Index is that of the script's entry, and Ordinal counts the entry's fences.
	Index   Index
	Ordinal int
	// Grants is empty if any grant may be among them.
	Grants []lock.GrantID
}

// NewFence returns the Fence for any number of grants.
func NewFence(index Index, ordinal int, grants []lock.GrantID) Fence {
	if len(grants) > fenceGrants {
		grants = nil
	}
	return Fence{index, ordinal, grants}
}

// Covers reports whether f is another fence, or was logged after that was committed.
func (f Fence) Covers(other Fence) bool {
	return cmp.Or(cmp.Compare(f.Index, other.Index), cmp.Compare(f.Ordinal, other.Ordinal)) >= 0
}

func (Fence) apply(*Machine, Index, Stamp, iter.Seq[*Request]) {}

func (f Fence) encode(e *wire.Encoder) {
	e.Uint(uint64(f.Index))
	e.Uint(uint64(f.Ordinal))
	e.Count(len(f.Grants))
	for _, grant := range f.Grants {
		e.Text(grant.Name)
		e.Text(grant.Owner)
	}
}

func decodeFence(d *wire.Decoder) Fence {
	f := Fence{Index: Index(d.Uint()), Ordinal: int(d.Uint())}
	for range d.Items() {
		f.Grants = append(f.Grants, lock.GrantID{Name: d.Text(), Owner: d.Text()})
	}
	return f
}
