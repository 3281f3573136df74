// Package backup is the format of backups. It holds contents, not the state
// machine's own encoding, so a file outlives changes to how values are stored.
//
// A file is the line "latchkey backup", and then frames of package wire:
//
//	version, cluster, index, Unix time, keys, scripts, libraries
//	from version 2, a Setup
//	any number of chunks
//	an empty frame
//	the SHA-256 of everything before this frame
//
// Version 3 is one shard's part of a backup, and its first frame ends with the slots that it
// has. A part is never saved: the tool joins the parts into a file of version 2.
//
// The token, the scripts and the libraries come before the keys.
//
// A chunk is small enough to be applied as one log entry, unless a single
// element is not. It is the version, and then records, each a kind and its fields:
//
//	end       closes the chunk
//	key       database, name, Unix deadline or 0
//	same key  the same again, for a value that goes on from the last chunk
//	token     the last fencing token
//	script    source, whether it came by SCRIPT LOAD
//	library   source. It is the last record of its chunk, as loading one runs Lua
//	and one kind for each method of contents.Visitor, with its arguments in order
package backup

import (
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// A chunk is of the first version that has all its records, so a cluster at level 1
// takes every chunk that it could hold.
const (
	// Version is that of a file with no Setup, and of a chunk with none of the later records.
	Version = 1
	// LatestVersion is that of a chunk with any of the records from recordTimedHashField on.
	LatestVersion = 2
)

// The numbers are part of the format.
const (
	recordEnd = iota
	recordKey
	recordSameKey
	recordToken
	recordScript
	recordLibrary
	recordText
	recordListElement
	recordSetMember
	recordHashField
	recordScoredMember
	recordStreamEntry
	recordStreamCounters
	recordStreamGroup
	recordStreamConsumer
	recordStreamPending
	recordTimedHashField
	recordStreamReleased
	recordStreamReceipt
	recordStreamProducers
	recordKinds
)

// recordKindsOf counts the kinds of records that each version has.
var recordKindsOf = [LatestVersion + 1]int{1: recordTimedHashField, 2: recordKinds}

// Visitor is shown the records of a chunk. The parts of a value follow its Key.
type Visitor interface {
	contents.Visitor
	Key(Key)
	Token(last int64)
	Script(source string, loaded bool)
	Library(source string)
}

// Key says whose parts come next.
type Key struct {
	DB   int
	Name string
	// Deadline is 0 if there is none.
	Deadline logical.Unix
	// Continued means that an earlier chunk has begun the value.
	Continued bool
}

// Scope says what a backup is to hold, besides the scripts and functions.
type Scope struct {
	HasSetup bool
	// Slots, unless nil, makes it a part. That has the Setup, but the keys and feeds of
	// only those of the slots that the cluster serves as a shard.
	Slots *slot.Set
}

var (
	// Data is the keys, scripts and functions.
	Data = Scope{}
	// All is those and the Setup.
	All = Scope{HasSetup: true}
	// NoKeys is All but for the keys and the feeds, which is what a new shard is given.
	NoKeys = Scope{Slots: new(slot.Set)}
)
