// Package disk simulates the disk beneath a data directory: one that is slow, hangs, fails or
// fills, and that forgets what was not synced when the power goes. There are two, and each
// is a storage.Disk for a node: [Memory] for nodes that run in the test's own process, and
// [Drive] for real processes.
//
// The rules are POSIX's, and no kinder: bytes are safe once their file is synced, and a name
// once its folder is. A failed sync loses bytes as Linux does: they stay in the cache, and no
// later sync saves them unless they are written again. [Conditions] sets the faults of both.
//
// # Memory
//
// A Memory is one machine's disk, and outlives the runs of its node. Each run mounts it anew:
//
//	machine := disk.NewMemory(disk.Options{Seed: seed, SyncTime: time.Millisecond})
//	config.Dir, config.Disk = "/data", machine.Mount()
//	node, err := cluster.Open(config)
//	...
//	machine.LosePower() // or Kill, after which the cache survives
//	go node.Close()     // the old run now has a private fork of the files
//	config.Disk = machine.Mount()
//	node, err = cluster.Open(config)
//
// Kill, LosePower, Restore and Wipe each end a run, at once and without waiting. Its Mount and
// its open files go on working, on a fork that has no faults, holds no lock against the next
// run, and is seen by nobody else. So the node can be closed in the ordinary way, but it must
// be cut off from the network first: it will acknowledge writes that are not on the disk.
// Config.Fatal should call Kill too, since a real process writes nothing after it.
//
// A crash at a chosen write is a [Trap]. This one cuts the power just after the second change to raft.db:
//
//	machine.Arm(disk.Trap{Files: disk.Stable, Skip: 1, After: true, Fire: func(disk.Op) {
//		cutOffFromTheNetwork()
//		machine.LosePower()
//	}})
//
// Other faults hold, through restarts, until they are undone:
//
//	machine.SyncDelay.Store(int64(50 * time.Millisecond)) // slow
//	machine.Set(disk.Hung)                                // or Frozen, Failing, FailingSyncs, Full
//	machine.SetCapacity(machine.UsedBytes() + 4096)       // nearly full
//
// An old copy of a directory is old := machine.Clone(), and later machine.Restore(old).
//
// All waits are time.Sleep with no lock held, so a Memory works under testing/synctest, and it
// starts no goroutine. Copies share their sectors, and zeros at the end of a file take no memory.
// In place of bolt it has a file of keys and values, so the log store must be storage.WAL.
//
// # Drive
//
// A Drive wraps the real file system, and needs Linux. The directory itself plays the page cache.
// What has been synced is copied to a folder beside it, the platter, which has a record for each
// file and folder: its bytes, or its list of names. [LosePower] rebuilds the directory from that.
//
// Bolt writes to its file by itself, so a Drive sees its transactions and not its pages. A fault
// strikes before a transaction or at its last sync, and a power loss keeps the last transaction
// whole or drops it whole. Neither disk tests bolt's own recovery from a torn transaction.
package disk
