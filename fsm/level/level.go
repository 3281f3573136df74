// Package level numbers the generations of replicated behaviour, and lists what
// each has changed.
//
// Replicas that run different releases must give the same results, and so must a
// release that replays an older one's log. So a cluster has a level, in its log,
// which the leader raises once every member can follow the next. Until then a new
// release does exactly what the old one did, and writes only what that can read.
//
// All that differs between levels is in one of three places:
//
//   - A new command has the field Since in its row.
//   - A new or changed setting has a call of from in the table of settings.
//   - Anything else is a Change in changes.go, which the code tests with Has.
//
// Whatever a script can see is behaviour, since the script can store it. That
// includes the replies of reads, the texts of errors, what a command costs of a
// script's budget, and the estimates of memory.
package level

// Level is a generation of behaviour.
type Level uint64

// First is where every log starts, and Latest the highest level that this release
// can follow.
const (
	First  Level = 1
	Latest Level = 2
)

// Change is a difference between a level and the one before. Its value is the level
// that brings it.
type Change Level

// Has reports whether a change is in effect at a level.
func (l Level) Has(change Change) bool { return l >= Level(change) }
