package rdb

import "fmt"

// The types. Redis has several for most kinds of value, one for each form that
// it has ever had in memory.
const (
	typeString         = 0
	typeList           = 1
	typeSet            = 2
	typeSortedSetText  = 3 // scores in decimal
	typeHash           = 4
	typeSortedSet      = 5
	typeModule         = 7
	typeHashZipmap     = 9
	typeListZiplist    = 10
	typeSetIntegers    = 11
	typeSortedZiplist  = 12
	typeHashZiplist    = 13
	typeListZiplists   = 14
	typeStream1        = 15
	typeHashListpack   = 16
	typeSortedListpack = 17
	typeListListpacks  = 18
	typeStream2        = 19 // adds counters
	typeSetListpack    = 20
	typeStream3        = 21 // adds when each consumer was last active

	// From here on, Redis and Valkey give the same numbers to different types.

	typeHashTimed     = 24
	typeHashTimedPack = 25
	typeStream4       = 26 // adds the records of idempotent producers
	typeStream5       = 27 // adds pending entries that no consumer holds
	typeArray         = 28

	typeValkeyHashTimed = 22

	// TypeLibrary comes before the source of each library in FUNCTION DUMP.
	TypeLibrary = 245
)

// errFieldDeadlines is for DecodeAtLevel1.
const errFieldDeadlines Unsupported = "deadlines on the fields of a hash"

// UnknownType is the error for a type that is newer than this package.
type UnknownType struct {
	Type    byte
	Version uint16
}

func (u UnknownType) Error() string {
	writer := "Redis"
	if u.Version >= firstValkeyVersion {
		writer = "Valkey"
	}
	return fmt.Sprintf("Latchkey does not know type %d of %s's dump version %d", u.Type, writer, u.Version)
}

// checkType returns nil for a type that Decode can read.
func checkType(kind byte, version uint16) error {
	if version >= firstValkeyVersion && kind > typeStream3 {
		if kind == typeValkeyHashTimed {
			return nil
		}
		return UnknownType{kind, version}
	}
	switch {
	case kind <= typeSortedSet, typeHashZipmap <= kind && kind <= typeStream3, typeHashTimed <= kind && kind <= typeStream5:
		return nil
	case kind == typeArray:
		return Unsupported("arrays")
	case kind == typeModule:
		return Unsupported("the types of modules")
	case version > writtenVersion:
		return UnknownType{kind, version}
	}
	return fmt.Errorf("%w: its version has no type %d", ErrMalformed, kind)
}
