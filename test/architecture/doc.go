// Package architecture holds the tests that keep the code in its shape: which
// package may import which, what the state machine may not do, and that a command is its row.
package architecture
