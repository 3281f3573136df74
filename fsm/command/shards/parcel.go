package shards

import (
	"sync"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const parcelVersion = 1

// roundingMillis is added to each deadline that moves, since stamps are rounded down. One that
// had passed is left without it, or it could come back.
const roundingMillis = 1

// packer holds buffers from one move to the next. Without it a source makes eight times the
// parcel in garbage, and its other clients wait for the collections.
type packer struct {
	items   []keyspace.Item
	chunker *backup.Chunker
	parcel  wire.Encoder
}

var idlePackers = sync.Pool{New: func() any {
	p := new(packer)
	p.chunker = backup.NewChunker(func(chunk []byte) error {
		p.parcel.Bool(true)
		p.parcel.Bytes(chunk)
		return nil
	})
	return p
}}

// release must not follow a panic, which may leave a chunk open. It lets go of a large slot's buffers.
func (p *packer) release() {
	if len(p.parcel.Encoded()) > limits.MiB {
		return
	}
	clear(p.items)
	p.parcel = wire.Appender(p.parcel.Encoded()[:0])
	idlePackers.Put(p)
}

// pack takes all that some slots hold out of the state, and returns it as a parcel:
//
//	version, the time, the Unix time
//	the ties of the keys, as TakeSlots writes them; the locks, likewise
//	for each chunk of a backup of the keys: true, the chunk; and then false
//	for each stream that may have receipts: true, its key, their lag; and then false
//
// So nothing in a frozen slot can be read, written, evicted or swept.
func pack(c *command.Call, slots slot.Range) string {
	p := idlePackers.Get().(*packer)
	var ties, locks wire.Encoder
	e := &p.parcel
	p.items = c.State.Keys.TakeSlots(slots, p.items, &ties)
	c.State.Locks.TakeSlots(slots, &locks)
	e.Uint(parcelVersion)
	e.Int(int64(c.At.Now))
	e.Int(int64(c.UnixNow()))
	e.Bytes(ties.Encoded())
	e.Bytes(locks.Encoded())
	for _, item := range p.items {
		at := *c.At
		if hasExpired(item.Value, &at) {
			at.Offset -= roundingMillis
		}
		item.Describe(p.chunker, &at)
	}
	_ = p.chunker.Flush() // its emit never fails
	e.Bool(false)
	for _, item := range p.items {
		if stream, isStream := item.Value.Object.(*datastructs.Stream); isStream && stream.HasProducers() {
			e.Bool(true)
			e.Text(item.Key)
			e.Int(stream.ReceiptLag())
		}
	}
	e.Bool(false)
	parcel := bulk.String(e.Encoded())
	p.release()
	return parcel
}

func hasExpired(value keyspace.Value, at *logical.Instant) bool {
	hash, isHash := value.Object.(*datastructs.Hash)
	return at.Passed(value.Deadline) || (isHash && at.Passed(hash.End()))
}

// contents is a parcel that has been opened, and has changed nothing yet.
type contents struct {
	keys        *keyspace.Keyspace
	ties, locks []byte
	// packedAt is on the source's clock, and lag is what that was behind this shard's present.
	packedAt logical.Time
	lag      int64
}

// open takes the present for the moment of the freeze. So a deadline is late by the time that the
// move has taken, and never early, whatever the two shards' clocks say.
func (m mover) open(c *command.Call, parcel string) contents {
	d := wire.NewDecoder([]byte(parcel))
	d.Version("the parcel", parcelVersion)
	packedAt, packedAtUnix := logical.Time(d.Int()), d.Int()
	opened := contents{ties: d.Bytes(), locks: d.Bytes(), packedAt: packedAt, lag: int64(c.At.Now - packedAt)}
	var chunks [][]byte
	for d.Bool() {
		chunks = append(chunks, d.Bytes())
	}
	var streams []string
	var receiptLags []int64
	for d.Bool() {
		streams, receiptLags = append(streams, d.Text()), append(receiptLags, d.Int())
	}
	if err := d.Close(); err != nil {
		c.Failf("%s: %v", command.ErrBadData, err)
	}
	now := c.At.Now + roundingMillis
	then := *c
	then.At = &logical.Instant{Now: now, Committed: now, Offset: logical.Offset(packedAtUnix - int64(now))}
	opened.keys = m.load(&then, chunks)

	// A receipt has no deadline to move: it expires by the Unix time in its entry's ID.
	view := opened.keys.View(0, &logical.Instant{})
	for i, key := range streams {
		if stream, isStream := view.Get(key).Object.(*datastructs.Stream); isStream {
			stream.SetReceiptLag(max(receiptLags[i]+int64(c.At.Unix(now))-packedAtUnix, 0))
		}
	}
	return opened
}

func (p contents) putInto(c *command.Call) {
	c.State.Keys.PutSlots(p.keys, wire.NewDecoder(p.ties), c.At)
	shift := func(t logical.Time) logical.Time {
		lag := p.lag
		if t >= p.packedAt {
			lag += roundingMillis
		}
		if lag < 0 {
			return max(t+logical.Time(lag), 1)
		}
		return t.Add(lag)
	}
	c.State.Locks.PutSlots(wire.NewDecoder(p.locks), shift, c.At.Now)
}
