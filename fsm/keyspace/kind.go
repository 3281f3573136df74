package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Object is a value that is changed in place.
type Object interface {
	// Len is the number of elements.
	Len() int
	// Bytes estimates its memory in constant time, alike on every replica.
	Bytes() int64
	// TakeChanged reports whether it was changed since the last call.
	TakeChanged() bool
	// Record has later changes noted in a journal, or with nil in none.
	Record(*datastructs.Journal)
	Encode(*wire.Encoder)
}

// Kind is a type of value.
type Kind struct {
	// Name is what TYPE answers.
	Name string

	tag       tag
	class     Class // of the events that editing it causes
	keepEmpty bool  // whether the key outlives its last element

	create func(datastructs.Seed) Object
	clone  func(Object) Object
	decode func(*wire.Decoder, datastructs.Seed) Object
}

// KindOf is a Kind whose objects are of type T.
type KindOf[T Object] struct{ *Kind }

// tag stands for a Kind in snapshots. The numbers are part of that format.
type tag uint8

const (
	tagText tag = iota // a string that is stored with its key, and has no Object
	tagString
	tagHash
	tagSortedSet
	tagList
	tagSet
	tagStream
	tagStreamWithExtras // which only level 2 can make
	tagCount
)

var kinds = [tagCount]*Kind{
	tagString: String.Kind, tagHash: Hash.Kind, tagSortedSet: SortedSet.Kind, tagList: List.Kind, tagSet: Set.Kind, tagStream: Stream.Kind,
	tagStreamWithExtras: Stream.Kind,
}

type cloneable[T Object] interface {
	Object
	Clone() T
}

func define[T cloneable[T]](
	kind Kind, create func(datastructs.Seed) T, decode func(*wire.Decoder, datastructs.Seed) T,
) KindOf[T] {
	kind.create = func(seed datastructs.Seed) Object { return create(seed) }
	kind.clone = func(o Object) Object { return o.(T).Clone() }
	kind.decode = func(d *wire.Decoder, seed datastructs.Seed) Object { return decode(d, seed) }
	return KindOf[T]{&kind}
}

// New returns an empty object that belongs to no key.
func (k KindOf[T]) New(v *View) T { return k.create(v.space.seed).(T) }

// Value wraps an object, to be stored with Put.
func (k KindOf[T]) Value(object T) Value { return Value{Kind: k.Kind, Object: object} }

// String is the kind of strings. A short one has no Object until it is edited.
var String = define(Kind{Name: "string", tag: tagString, class: ClassString, keepEmpty: true},
	func(datastructs.Seed) *datastructs.Buffer { return datastructs.NewBuffer("") },
	func(d *wire.Decoder, _ datastructs.Seed) *datastructs.Buffer { return datastructs.DecodeBuffer(d) })

// Hash is the kind of hashes.
var Hash = define(Kind{Name: "hash", tag: tagHash, class: ClassHash},
	datastructs.NewHash, datastructs.DecodeHash)

// Set is the kind of sets.
var Set = define(Kind{Name: "set", tag: tagSet, class: ClassSet},
	datastructs.NewSet, datastructs.DecodeSet)

// List is the kind of lists.
var List = define(Kind{Name: "list", tag: tagList, class: ClassList},
	func(datastructs.Seed) *datastructs.Deque { return datastructs.NewDeque() },
	func(d *wire.Decoder, _ datastructs.Seed) *datastructs.Deque { return datastructs.DecodeDeque(d) })

// SortedSet is the kind of sorted sets.
var SortedSet = define(Kind{Name: "zset", tag: tagSortedSet, class: ClassSortedSet},
	datastructs.NewSortedSet, datastructs.DecodeSortedSet)

// Stream is the kind of streams.
var Stream = define(Kind{Name: "stream", tag: tagStream, class: ClassStream, keepEmpty: true},
	func(datastructs.Seed) *datastructs.Stream { return datastructs.NewStream() },
	func(d *wire.Decoder, _ datastructs.Seed) *datastructs.Stream { return datastructs.DecodeStream(d) })
