// Package upgrade runs the last release, built from git's history, beside this
// checkout: in one cluster, on the same data directories, and through the steps of the
// operations guide.
package upgrade
