// Package locks tests the lock service on real processes: the commands, the Go
// client, the latchkey tool, and the recipes in docs/locks.md.
package locks
