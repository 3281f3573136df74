// Package sdk runs one suite of scenes against the lock clients of every language.
//
// # Drivers
//
// The suite reaches a client through its driver: a small program that has one client,
// takes requests on standard input, and answers on standard output. It uses only what
// the client offers its users, and has no retries or timers of its own. A language's
// test file registers its driver with one line:
//
//	var _ = register("python", func(t *testing.T) *exec.Cmd { … })
//
// The function is called for each process that a scene needs, from many tests at once.
// It returns the command, not yet started, and calls realredis.Missing if a program that
// it needs is not installed. The command must be the driver itself and not a wrapper,
// since scenes pause it with SIGSTOP. Each scene has a subtest for each driver:
//
//	LATCHKEY_LONG_TESTS=1 go test ./test/sdk -run '/^python$'
//
// # The protocol
//
// Each line is one JSON object in UTF-8, and is flushed at once. Times are in
// milliseconds. A request has a new "id" and an "op". It gets one reply, which has
// either a "value" or an "error":
//
//	→ {"id": 2, "op": "lock", "names": ["invoices"], "ttl": 3000}
//	← {"id": 2, "value": 1798231200000001}
//	→ {"id": 3, "op": "do", "lease": 2, "command": ["INCR", "last"]}
//	← {"id": 3, "error": "Fenced", "message": "token 1798231200000001 does not hold …"}
//	← {"id": 2, "event": "lost"}
//
// Requests run at the same time, each on its own thread or task, and replies come in
// any order. The first request is "connect", and no other is sent before its reply.
// At the end of its input the driver exits, and need release nothing. What it prints
// on standard error is shown if a scene fails.
//
//	op           fields                          value
//	connect      addrs, timeout, password?, ca?  null, or nothing
//	lock         names, ttl, wait?, shared?,     the token
//	             limit?, note?, owner?, watch?
//	held         lease                           false if the lease's signal of loss is set
//	do           lease, command                  the command's reply
//	transaction  lease, commands                 a list of the commands' replies
//	attach       lease, keys                     how many keys were attached
//	put          lease, key, value               null, or nothing
//	unlock       lease                           null, or nothing
//	campaign     name, ttl, value                the token, once elected
//	resign       lease                           null, or nothing
//	leader       name                            {"value": "host a", "token": 17}, or null
//	observe      name                            no reply, but "leader" events
//	history      name, since?, count?            a list of events, newest first
//	names        name                            the locks in use that match that pattern
//
// A field with a question mark may be left out.
//
//	addrs     A list of HOST:PORT. The client starts with the first.
//	timeout   How long a call goes on trying nodes before it gives Unavailable.
//	ca        The path of an authority's certificate. If it is there, the client uses TLS.
//	names     One lock, or several to take at once.
//	wait      The longest time in the queue. With 0 the client tries once, and without
//	          the field it waits for ever.
//	shared    true for a read lock.
//	owner     Makes the lock re-entrant.
//	watch     true to hear of a break at once. Without it the lease must not listen.
//	lease     The id of the "lock" or "campaign" request that took it.
//	since     A Unix time. An event has the fields of LOCK.HISTORY, and its "time" is one too.
//	command   A list of strings, and "commands" a list of those. Scenes use only commands
//	          whose replies are integers, nil or text, which is a JSON string. They do not
//	          look at a status such as OK, which libraries shape differently.
//
// A client that connects lazily may answer "connect" at once, and fail at its first call.
// "held" asks the lease at that instant, as a user's loop would before each step.
//
// An "error" is NotAcquired, LockLost, Fenced, Unavailable or Uncertain, whichever fits
// most closely, or else any other name. "message" is the error's text, which includes
// that of a node's error reply.
//
// An event has the id of the request that it comes from:
//
//	{"id": 2, "event": "lost"}
//	{"id": 5, "event": "leader", "value": {"value": "host a", "token": 17}}
//
// "lost" is written once, when whatever waits on the lease's signal of loss is woken, and
// may be written or not after "unlock" and "resign". "leader" is written for each leader
// that the observer yields, the first included, with a null value when nobody leads.
package sdk
