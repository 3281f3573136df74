// Package rdb reads and writes the payloads of Redis's DUMP:
//
//	type     one byte
//	value    laid out as the type says
//	version  two bytes, little-endian
//	checksum CRC-64 of all before it: eight bytes, little-endian
//
// It writes what Redis 7.2 reads, and reads what Redis 2.6 to 8 write for the
// types that Latchkey has.
//
// It uses no library for the format because the decoder runs inside the state
// machine, on bytes from any client, on every replica and again at each replay.
// So it must believe no length or count, charge all that it unpacks to a budget
// before allocating, and fail at the same byte in every release.
package rdb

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
	typeHashTimed      = 24
	typeHashTimedPack  = 25
	typeStream4        = 26 // adds the records of idempotent producers
	typeStream5        = 27 // adds pending entries that no consumer holds
	typeArray          = 28

	// TypeLibrary comes before the source of each library in FUNCTION DUMP.
	TypeLibrary = 245
)
