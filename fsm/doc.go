// Package fsm is the replicated state machine: a log entry in, replies and
// events out. The same entries give the same state on every replica, wherever a
// snapshot or a restart falls among them.
//
// To that end nothing here or below reads a clock, draws randomness of its own,
// starts a goroutine, does I/O or lets the order of a Go map show. Time and
// randomness arrive in each entry's Stamp. The caller owns the locking: Read and
// the methods that only report may run side by side, and the rest alone.
package fsm
