package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	// inlineTextBytes is the longest string that shares an allocation with its
	// key. Renaming such a key copies the string.
	inlineTextBytes = 4 * limits.KiB

	// What a key costs beyond its text: its slot in the table, and its details
	// and timer if it has them.
	keyBytes    = 48
	objectBytes = 96
	timerBytes  = 88

	// A value past either of these sizes is worth waking the reclaimer for.
	largeLen   = 1000
	largeBytes = limits.MiB
)

// Value is what a key holds. The zero Value is that of a missing key.
type Value struct {
	Kind *Kind
	// Object must not be changed but through Edit. It is nil for a short string.
	Object Object
	// Deadline is when the key expires, or logical.Never.
	Deadline logical.Time

	text  string
	epoch epoch
}

// Text returns the Value of a string.
func Text(text string) Value {
	if len(text) > inlineTextBytes {
		return String.Value(datastructs.NewBuffer(text))
	}
	return Value{Kind: String.Kind, text: text}
}

// Exists reports whether there is a value.
func (v Value) Exists() bool { return v.Kind != nil }

// Text returns the contents of a string. They are valid until that key is edited.
func (v Value) Text() string {
	if buffer, ok := v.Object.(*datastructs.Buffer); ok {
		return buffer.View()
	}
	return v.text
}

// Clone returns a copy to store under another key, in constant time. It counts
// as a write.
func (v Value) Clone() Value {
	if v.Object != nil {
		// Like any new object the clone has no epoch, so its first edit clones it into a draft, which needs no undo log.
		v.Object, v.epoch = v.Kind.clone(v.Object), 0
	}
	return v
}

// Bytes estimates the memory that the value takes when stored under key.
func (v Value) Bytes(key string) int64 {
	if !v.Exists() {
		return 0
	}
	return estimateBytes(len(key)+len(v.text), v.Object, v.Deadline)
}

func estimateBytes(textBytes int, object Object, deadline logical.Time) int64 {
	size := int64(keyBytes + textBytes)
	if object != nil {
		size += objectBytes + object.Bytes()
	}
	if deadline != logical.Never {
		size += timerBytes
	}
	return size
}

func (v Value) isLarge() bool {
	return v.Object != nil && (v.Object.Bytes() > largeBytes || (v.Kind != String.Kind && v.Object.Len() > largeLen))
}

func (v Value) isEmptyContainer() bool {
	return v.Object != nil && !v.Kind.keepEmpty && v.Object.Len() == 0
}

// epoch counts snapshots. An object from an earlier epoch may be in one, and is
// cloned before it is edited. It is local to a node, and no result depends on it.
type epoch uint32

// details is all that is stored with a key besides its text. It never changes
// once stored, as snapshots share it. A short string with no TTL has none.
type details struct {
	object Object
	timer  *datastructs.Timer
	epoch  epoch
	tag    tag
}

type entry = datastructs.Entry[*details]

func timerOf(e entry) *datastructs.Timer {
	if e.Value == nil {
		return nil
	}
	return e.Value.timer
}

func deadlineOf(e entry) logical.Time { return timerOf(e).Deadline() }

func objectOf(e entry) Object {
	if e.Value == nil {
		return nil
	}
	return e.Value.object
}

func bytesOf(e entry) int64 {
	return estimateBytes(len(e.Key())+len(e.Text()), objectOf(e), deadlineOf(e))
}

func valueOf(e entry) Value {
	d := e.Value
	if d == nil {
		return Value{Kind: String.Kind, text: e.Text()}
	}
	return Value{Kind: kinds[d.tag], Object: d.object, Deadline: d.timer.Deadline(), text: e.Text(), epoch: d.epoch}
}

// detailsOf leaves the timer for the database to fill in.
func detailsOf(v *Value) *details {
	if v.Object == nil && v.Deadline == logical.Never {
		return nil
	}
	return &details{object: v.Object, epoch: v.epoch, tag: v.Kind.tag}
}
