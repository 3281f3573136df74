// Package keyspace holds the numbered databases and is the only way to change a
// key. It does everything that follows from a change, so that no command has
// to: expiry, removal of emptied containers, WATCH, notifications, memory
// accounting, copy-on-write for snapshots, the hand-over of large values, and the
// journal by which a transaction is rolled back.
//
// It knows no commands and builds no replies.
package keyspace
