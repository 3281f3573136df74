// Package server speaks the Redis protocol to one node's clients.
//
// Each connection has one goroutine. It gathers the requests that have arrived
// into a run, has the cluster execute that as a whole, and sends the replies:
//
//	conn.go      reading and writing
//	dispatch.go  what becomes of each request
//	run.go       a run's way through a read point, or through the log
//	wait.go      a command that blocks
//
// All that belongs to a connection stays here, and none of it is replicated. So
// do the commands that answer from one node; table.go gathers them.
package server
