// Package wal is a Raft log store that needs one sync for each append.
//
// The log is a folder of numbered segments. Each is filled with zeros before it
// is used, so an append changes no metadata of the file system. A written sector
// never changes: every change, a deletion too, is a batch that begins on a fresh
// sector, and is synced before the next is begun.
//
//	sector   504 bytes of a batch, where that batch begins, and a checksum
//	batch    a header, and for each entry its term, type, size and data
//
// A disk writes a sector whole or not at all. So a power cut leaves a last batch
// of which some sectors are good and the rest blank. That batch was never
// acknowledged, and is dropped. All else is damage: a sector whose checksum is
// wrong, a blank sector before a later batch, a segment that is short or missing.
// Only one kind of damage is mistaken for a power cut: a disk that blanks sectors of
// the last batch, or their last eight bytes, after it has said that they are synced.
package wal

// DamageError reports a file that is not as it was written.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string { return e.Path + ": " + e.Cause.Error() }
