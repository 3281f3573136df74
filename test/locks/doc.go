// Package locks tests the lock service on real processes: the commands, the Go
// client, the latchkey tool, and the examples in docs/locks.md and docs/etcd.md.
package locks
