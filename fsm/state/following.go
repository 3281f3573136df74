package state

import (
	"strings"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Following is an import that keeps the keys in step with a Redis. While it lasts the cluster is
// that server's replica: no client changes a key, none is evicted, and one expires only when the source deletes
// it, since the change that renews it may still be on its way. The zero Following is none.
type Following struct {
	Name string
	// Batches counts the batches of changes that have been applied.
	Batches int64
	// Deadline is when the import counts as abandoned. Each step moves it LeaseMillis ahead.
	Deadline    logical.Time
	LeaseMillis int64
}

// IsFollowing reports whether an import is keeping the keys in step.
func (s *State) IsFollowing() bool { return s.following.Deadline != logical.Never }

// Following returns the import that is under way, if any.
func (s *State) Following() Following { return s.following }

// SetFollowing begins, advances or ends it.
func (s *State) SetFollowing(f Following) {
	s.following = f
	s.Keys.HoldExpiry(s.IsFollowing())
}

func (f Following) encode(e *wire.Encoder) {
	e.Text(f.Name)
	e.Int(f.Batches)
	e.Int(int64(f.Deadline))
	e.Int(f.LeaseMillis)
}

func decodeFollowing(d *wire.Decoder) Following {
	return Following{Name: strings.Clone(d.Text()), Batches: d.Int(), Deadline: logical.Time(d.Int()), LeaseMillis: d.Int()}
}
