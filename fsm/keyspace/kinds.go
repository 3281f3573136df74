package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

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
