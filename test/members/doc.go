// Package members tests changes to a cluster's members, on real processes: joining,
// removal, replacement, moves, rolling restarts and recovery.
package members
