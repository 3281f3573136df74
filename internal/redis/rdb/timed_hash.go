package rdb

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// A hash with deadlines on its fields has three forms. Times are Unix milliseconds, in eight
// little-endian bytes unless they are lengths or are in a listpack.
//
//	typeHashTimed        a base, a count, and for each field: a length, the field, its value.
//	                     The length is 0 for no deadline, or 1 more than the time since the base
//	typeHashTimedPack    the first deadline, and a listpack with for each field: the field, its value, its deadline or 0.
//	                     The fields that have deadlines come first
//	typeValkeyHashTimed  a count, and for each field: the field, its value, its deadline or -1

const (
	// timedHashVersion is Redis 7.4's, the first with typeHashTimed.
	timedHashVersion = 12
	// latestFieldDeadline is the last that Redis can load.
	latestFieldDeadline = 1<<48 - 1
)

func (r *Reader) timedHash(v contents.Visitor) {
	base := r.littleEndian(8)
	for range r.items() {
		var deadline uint64
		if since := r.length(); since != 0 {
			deadline = base + since - 1
			r.require(max(base, since-1, deadline) <= latestFieldDeadline && deadline != 0)
		}
		v.TimedHashField(r.Text(), r.Text(), logical.Unix(deadline))
	}
}

// timedFields reads the form that a hash keeps even after its last deadline is gone.
func (p *pack) timedFields(v contents.Visitor) {
	if p.isAtLevel1 {
		for p.hasNext() {
			if v.HashField(p.nextText(), p.nextText()); p.nextInt() != 0 {
				p.fail(errFieldDeadlines)
			}
		}
		return
	}
	for isFirst, isTimed := true, false; p.hasNext(); isFirst = false {
		field, value, deadline := p.nextText(), p.nextText(), p.nextInt()
		isTimed = isTimed || (isFirst && deadline != 0)
		if p.require(deadline == 0 || (deadline > 0 && isTimed)) && isTimed {
			v.TimedHashField(field, value, logical.Unix(deadline))
		} else {
			v.HashField(field, value)
		}
	}
}

func (r *Reader) valkeyTimedHash(v contents.Visitor) {
	for range r.items() {
		field, value, deadline := r.Text(), r.Text(), logical.Unix(r.littleEndian(8))
		if r.require(deadline >= -1) && deadline != -1 {
			v.TimedHashField(field, value, max(deadline, 1))
		} else {
			v.TimedHashField(field, value, 0)
		}
	}
}

// TimedHashField writes a field of a hash that has deadlines. The first of those is not known
// yet, so it takes 1 for the base, which makes each length the deadline itself.
func (e *Encoder) TimedHashField(field, value string, deadline logical.Unix) {
	e.items.data = appendLength(e.items.data, uint64(min(deadline, latestFieldDeadline)))
	e.item(typeHashTimed, field)
	e.items.data = AppendText(e.items.data, value)
}

// TimedHashField writes a field of a hash that has deadlines, in the target's form.
func (x *Exporter) TimedHashField(field, value string, deadline logical.Unix) {
	x.uses[FieldDeadlines] = true
	if !x.target.Valkey {
		x.Encoder.TimedHashField(field, value, deadline)
		return
	}
	x.item(typeValkeyHashTimed, field)
	x.items.data = binary.LittleEndian.AppendUint64(AppendText(x.items.data, value), uint64(cmp.Or(deadline, -1)))
}

// MoveFieldDeadlines returns a payload whose fields expire some milliseconds later. It returns the
// payload as it is if that is of a type without such deadlines, or cannot be read.
func MoveFieldDeadlines(payload string, millis int64) string {
	if millis == 0 || payload == "" || !isTimedHash(payload[0], version(payload)) {
		return payload
	}
	var e Encoder
	if Decode(payload, math.MaxInt64, contents.MovingDeadlines(&e, millis)) != nil || e.items.count == 0 {
		return payload
	}
	return e.Payload()
}

func isTimedHash(kind byte, version uint16) bool {
	if version >= firstValkeyVersion {
		return kind == typeValkeyHashTimed
	}
	return kind == typeHashTimed || kind == typeHashTimedPack
}
