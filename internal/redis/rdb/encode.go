package rdb

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
)

// Encoder is a contents.Visitor that makes a payload of what it is shown. It
// uses each type's plain form, which Redis packs as it sees fit on loading.
type Encoder struct {
	kind  byte
	items counted
	// pages has the data of the items that come before those in items.data.
	pages [][]byte
	streamEncoder
}

// Payload returns the payload. It ends the Encoder's use.
func (e *Encoder) Payload() string {
	switch {
	case e.isStream:
		return sealAs(e.streamBody(), e.version())
	case e.kind == typeString:
		return Seal(e.items.data)
	}
	var roomForFooter [footerBytes]byte
	body := bytes.Join(slices.Concat([][]byte{e.head()}, e.pages, [][]byte{e.items.data, roomForFooter[:]}), nil)
	return sealAs(body[:len(body)-footerBytes], e.version())
}

// head returns what comes before the items of a list, a set, a hash or a sorted set.
func (e *Encoder) head() []byte {
	head := []byte{e.kind}
	if e.kind == typeHashTimed {
		head = binary.LittleEndian.AppendUint64(head, 1) // see TimedHashField
	}
	return appendLength(head, e.items.count)
}

func (e *Encoder) version() uint16 {
	if e.hasExtras() {
		return newestRedisVersion
	}
	switch e.kind {
	case typeHashTimed:
		return timedHashVersion
	case typeValkeyHashTimed:
		return firstValkeyVersion
	}
	return writtenVersion
}

// Text writes a string.
func (e *Encoder) Text(text string) { e.items.data = AppendText([]byte{typeString}, text) }

// ListElement writes the next element of a list.
func (e *Encoder) ListElement(element string) { e.item(typeList, element) }

// SetMember writes a member of a set.
func (e *Encoder) SetMember(member string) { e.item(typeSet, member) }

// HashField writes a field of a hash.
func (e *Encoder) HashField(field, value string) {
	e.item(typeHash, field)
	e.items.data = AppendText(e.items.data, value)
}

// ScoredMember writes a member of a sorted set.
func (e *Encoder) ScoredMember(member string, score float64) {
	e.item(typeSortedSet, member)
	e.items.data = binary.LittleEndian.AppendUint64(e.items.data, math.Float64bits(score))
}

func (e *Encoder) item(kind byte, text string) {
	// One slice that grew by steps would allocate five times its size.
	const pageBytes, spareBytes = 60 << 10, 4 << 10
	if len(e.items.data) >= pageBytes {
		e.pages, e.items.data = append(e.pages, e.items.data), make([]byte, 0, pageBytes+spareBytes)
	}
	e.kind = kind
	e.items.add(AppendText(e.items.data, text))
}

// counted gathers items whose count must come before them.
type counted struct {
	count uint64
	data  []byte
}

// add takes data with one more item appended.
func (c *counted) add(data []byte) { c.count, c.data = c.count+1, data }

func (c *counted) appendTo(b []byte) []byte { return append(appendLength(b, c.count), c.data...) }

// AppendText appends a string, as Reader.Text reads it.
func AppendText(b []byte, text string) []byte {
	switch n, isInteger := smallInteger(text); {
	case !isInteger:
		return append(appendLength(b, uint64(len(text))), text...)
	case n == int64(int8(n)):
		return append(b, textInt8, byte(n))
	case n == int64(int16(n)):
		return binary.LittleEndian.AppendUint16(append(b, textInt16), uint16(n))
	default:
		return binary.LittleEndian.AppendUint32(append(b, textInt32), uint32(n))
	}
}

// smallInteger parses the one spelling of each integer of 32 bits.
func smallInteger(text string) (int64, bool) {
	if text == "" || len(text) > len("-2147483648") || text[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 32)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}

func appendLength(b []byte, n uint64) []byte {
	switch {
	case n < 1<<6:
		return append(b, byte(n))
	case n < 1<<14:
		return append(b, length14|byte(n>>8), byte(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, length32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, length64), n)
}
