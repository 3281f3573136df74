// Package core holds the black-box tests of the core promises, on real processes.
package core
