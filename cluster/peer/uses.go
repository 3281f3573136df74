package peer

import (
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Uses tells of the keys that the sender's clients have read. Package usage gives the fields
// their meaning. It must be sent only to a Remote that HearsUses.
type Uses struct {
	DB         int
	AreCounted bool
	Keys       []Use
}

// Use is one key of Uses.
type Use struct {
	Shard       uint8
	Hash, Stamp uint32
}

// HearsUses reports whether a node knows that message.
func (r Remote) HearsUses() bool { return r.Version >= 2 }

func (m Uses) encode(e *wire.Encoder) {
	e.Uint(kindUses)
	e.Uint(uint64(m.DB))
	e.Bool(m.AreCounted)
	e.Count(len(m.Keys))
	for _, use := range m.Keys {
		e.Uint(uint64(use.Shard)<<32 | uint64(use.Hash))
		e.Uint(uint64(use.Stamp))
	}
}

func decodeUses(d *wire.Decoder) Uses {
	m := Uses{DB: d.Below(limits.Databases), AreCounted: d.Bool(), Keys: make([]Use, d.Count())}
	for i := range m.Keys {
		key := d.Uint()
		m.Keys[i] = Use{Shard: uint8(key >> 32), Hash: uint32(key), Stamp: uint32(d.Uint())}
	}
	return m
}
