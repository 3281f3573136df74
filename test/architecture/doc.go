// Package architecture holds the tests that keep the code in its shape: which
// package may import which, and what the state machine may not do.
package architecture
