// Package watchdog runs a command that must be dead by a deadline, whatever
// happens to the program that started it. It knows nothing of locks.
//
//	latchkey             renews the lease, and moves the deadline
//	└─ lock-watchdog     this same program, in a session of its own
//	   └─ the command    in latchkey's process group, on its terminal
//
// The command stays in the process group that the shell made for latchkey, so
// Ctrl-C, Ctrl-Z and pagers further down a pipeline work as they do without it.
// Its children are therefore found by descent, not by group. On Linux that
// includes those whose parents have died, since the watchdog adopts them.
//
// The watchdog is out of reach of whatever stops or kills that group. It ends
// the command when the deadline nears, when its time is up, and as soon as latchkey
// is gone. If the watchdog itself is killed or stopped, latchkey does its work.
package watchdog
