package shards

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const parcelVersion = 1

// pack takes all that some slots hold out of the state, and returns it as a parcel:
//
//	version, the time, the Unix time
//	the ties of the keys, as TakeSlots writes them; the locks, likewise
//	for each chunk of a backup of the keys: true, the chunk; and then false
//
// So nothing in a frozen slot can be read, written, evicted or swept.
func pack(c *command.Call, slots slot.Range) string {
	var e, ties, locks wire.Encoder
	items := c.State.Keys.TakeSlots(slots, &ties)
	c.State.Locks.TakeSlots(slots, &locks)
	e.Uint(parcelVersion)
	e.Int(int64(c.At.Now))
	e.Int(int64(c.UnixNow()))
	e.Bytes(ties.Encoded())
	e.Bytes(locks.Encoded())
	chunker := backup.NewChunker(func(chunk []byte) error {
		e.Bool(true)
		e.Bytes(chunk)
		return nil
	})
	for _, item := range items {
		item.Describe(chunker, c.At)
	}
	_ = chunker.Flush() // only the function above could fail it
	e.Bool(false)
	return string(e.Encoded())
}

// contents is a parcel that has been opened, and has changed nothing yet.
type contents struct {
	keys        *keyspace.Keyspace
	ties, locks []byte
	// lag is what the times of the locks are behind this shard's.
	lag int64
}

// open takes the present for the moment of the freeze. So a deadline is late by the time that the
// move has taken, and never early, whatever the two shards' clocks say.
func (m mover) open(c *command.Call, parcel string) contents {
	d := wire.NewDecoder([]byte(parcel))
	d.Version("the parcel", parcelVersion)
	packedAt, packedAtUnix := logical.Time(d.Int()), d.Int()
	opened := contents{ties: d.Bytes(), locks: d.Bytes()}
	var chunks [][]byte
	for d.Bool() {
		chunks = append(chunks, d.Bytes())
	}
	if err := d.Close(); err != nil {
		c.Failf("%s: %v", command.ErrBadData, err)
	}
	now := c.At.Now + 1 // stamps are rounded down
	opened.lag = int64(now - packedAt)
	then := *c
	then.At = &logical.Instant{Now: now, Committed: now, Offset: logical.Offset(packedAtUnix - int64(now))}
	opened.keys = m.load(&then, chunks)
	return opened
}

func (p contents) putInto(c *command.Call) {
	c.State.Keys.PutSlots(p.keys, wire.NewDecoder(p.ties), c.At)
	shift := func(t logical.Time) logical.Time {
		if p.lag < 0 {
			return max(t+logical.Time(p.lag), 1)
		}
		return t.Add(p.lag)
	}
	c.State.Locks.PutSlots(wire.NewDecoder(p.locks), shift, c.At.Now)
}
