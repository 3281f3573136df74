package fsm

import (
	"cmp"
	"iter"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// fenceNames is the most locks that a Fence names.
const fenceNames = 256

// Fence says that a script in an earlier entry ends some grants. Every replica waits for it before
// it shows what the script has done, so that no Forecast renews those grants afterwards. The fence
// changes nothing, so it has no stamp, and a leader can log it before its term's clock has started.
type Fence struct {
	// Index is that of the script's entry, and Ordinal counts the entry's fences.
	Index   Index
	Ordinal int
	// Names is empty if any lock may be among them.
	Names []string
}

// NewFence returns the Fence for any number of locks.
func NewFence(index Index, ordinal int, names []string) Fence {
	if len(names) > fenceNames {
		names = nil
	}
	return Fence{index, ordinal, names}
}

// Covers reports whether f is another fence, or was logged after that was committed.
func (f Fence) Covers(other Fence) bool {
	return cmp.Or(cmp.Compare(f.Index, other.Index), cmp.Compare(f.Ordinal, other.Ordinal)) >= 0
}

func (Fence) apply(*Machine, Index, Stamp, iter.Seq[*Request]) {}

func (f Fence) encode(e *wire.Encoder) {
	e.Uint(uint64(f.Index))
	e.Uint(uint64(f.Ordinal))
	e.Count(len(f.Names))
	for _, name := range f.Names {
		e.Text(name)
	}
}

func decodeFence(d *wire.Decoder) Fence {
	f := Fence{Index: Index(d.Uint()), Ordinal: int(d.Uint())}
	for range d.Items() {
		f.Names = append(f.Names, d.Text())
	}
	return f
}
