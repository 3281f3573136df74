// Package sim runs the rounds of package fault in virtual time: real nodes with their
// servers and clients, in one process under testing/synctest.
//
//	cluster.go, machine.go  a fault.Simulation, on package network and on disk.Memory
//	sentinel.go             what go-redis's Sentinel client needs to run in virtual time
//	backup.go               what the tool does for a backup and a restore
//	shards.go               shows the round each step of a move as it is applied
//	votes.go                a checker of the votes that crashes leave on disk
//	worker.go, run.go       the process of one round, and the side that starts it
//
// Virtual time moves only when every goroutine waits for a channel, a timer or a sync.Cond,
// so computing takes none. A goroutine that waits for a mutex stops it for good, if the
// mutex's holder is waiting for time. That is reported as a hang, with the stacks.
//
// The seed fixes the schedule, the clients' choices and the nodes' own randomness. Go's
// scheduler, its select and its maps, and hashicorp/raft draw from elsewhere. So a seed
// repeats its faults, and may take several runs to repeat a failure.
package sim
