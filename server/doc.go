// Package server speaks the Redis protocol to one node's clients.
//
// This package accepts and closes connections, joins the parts of each, and dispatches each
// request to one of them. Each connection has one goroutine, and is made of these parts:
//
//	socket        the bytes in and out, and the order of messages among replies
//	pipeline      runs of commands, on their way through a read index or the log
//	blocking      commands that wait for a key or a lock
//	transaction   MULTI, EXEC and WATCH
//	subscription  SUBSCRIBE and its kin
//	push          the messages of channels, and client-side caching
//	auth          logins and rights
//	clients       the list of connections, and CLIENT
//
// Packages admin, info and sentinel have the other commands that one node answers, and
// table.go lists them all. None of this is replicated.
//
// The state machine does not call a connection. It records what a request did, and the
// connection's goroutine acts on that afterwards. Only fsm.Hooks and the Observer run with
// the replica locked. They can wake or end a connection, but cannot write to it.
package server
