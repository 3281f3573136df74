// Package test holds the black-box tests of the core promises, on real processes.
// Its folders hold the harness and the suites with a subject of their own.
package test
