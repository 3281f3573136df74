package wire

import (
	"errors"
	"fmt"
)

// ErrTooNew is in the error for data that a later release has written. Such data is
// not damaged, and the remedy for damage would destroy it.
var ErrTooNew = errors.New("use a newer release of Latchkey")

// TooNew returns the error for something whose format is above the latest known.
func TooNew(what string, found, latest uint64) error {
	return fmt.Errorf("%s has format version %d, and this release reads versions up to %d: %w", what, found, latest, ErrTooNew)
}

// Version reads the version of a format, which must be from 1 to latest.
func (d *Decoder) Version(what string, latest uint64) uint64 {
	version := d.Uint()
	switch {
	case version == 0:
		d.Failf("%s has no format version", what)
	case version > latest:
		d.fail(TooNew(what, version, latest))
		return 0
	}
	return version
}
