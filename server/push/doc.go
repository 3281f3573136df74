// Package push sends clients what they have not asked for just then: the messages
// of channels, the invalidations of client-side caching and the lines of MONITOR.
//
// Messages are posted while the state machine applies an entry, so posting never
// waits and never touches a socket. Each connection collects its own.
package push
