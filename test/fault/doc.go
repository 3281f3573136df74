// Package fault tests Latchkey's promises on a cluster that is having its worst day.
//
// A [Round] starts a [Cluster], and puts clients on every node. The cluster is real
// processes (package processes), or a [Simulation] in virtual time (test/sim). While the
// clients work, a seeded schedule injects faults (faults.go) and changes the members
// (members.go). Then the faults stop, a live majority must serve again, and each workload
// checks what its clients saw:
//
//	linearizable.go  registers, counters, hashes, sorted sets and locks, by Porcupine
//	leases.go        the Go client's leases in every mode, and their tokens
//	recipe.go        the SET NX PX lock, released by a script
//	deadlines.go     TTLs of keys and fields, and leases, end neither early nor twice
//	transfers.go     WATCH transactions keep a sum
//	queue.go         BLMOVE loses and doubles nothing
//	stock.go         go-redis, with its own retries, has nothing applied twice
//	digests.go       replicas agree
//	backups.go       a backup restores to one moment, or leaves no file
//
// In a simulation the round may have several clusters as shards, each with a schedule, among
// which the workloads' slots move (shards.go).
//
// The seed fixes the schedule and each client's choices. It does not fix how the
// nodes and the clients interleave, so a replay is likely, not certain.
//
// plants.go has bugs to build into the node, to show that the checkers can fail.
package fault
