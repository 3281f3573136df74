// Package limits names every bound that a user can run into, with its reason.
// Past a limit a request gets an error that names it, and nothing is applied.
package limits

// Sizes, in bytes.
const (
	KiB = 1 << 10
	MiB = 1 << 20
)

// Requests.
const (
	// RequestBytes bounds one request, and one transaction. Either becomes a
	// single log entry, which every node must hold, send and sync in one piece.
	RequestBytes = 64 * MiB

	// StringBytes bounds a string value, so that whatever is stored can be
	// written again by one request.
	StringBytes = 64 * MiB

	// RequestArgs bounds the arguments of a request. Each costs a string
	// header, however short it is.
	RequestArgs = 1 << 20

	// InlineBytes bounds an inline request, which declares no length and so
	// must be buffered until its line ends.
	InlineBytes = 64 * KiB

	// UnauthenticatedArgs and UnauthenticatedArgBytes bound what a stranger can
	// make a node buffer. They leave room for HELLO with AUTH and SETNAME.
	UnauthenticatedArgs     = 10
	UnauthenticatedArgBytes = 16 * KiB
)

// Commands that do far more than the size of their request suggests.
const (
	// WorkBytes bounds the data that one COPY, BITOP, PFCOUNT, PFMERGE or SORT
	// goes through or builds. A node applies nothing else meanwhile.
	WorkBytes = 512 * MiB

	// UnpackedBytes bounds what one RESTORE unpacks, counting 48 bytes for each
	// element beside its text. A compressed payload can hold 88 times its size.
	UnpackedBytes = 256 * MiB

	// PatternBytes bounds a glob pattern. The cost of matching each byte of each
	// key grows with the pattern's length.
	PatternBytes = 1 * KiB

	// LCSCells bounds the product of the lengths of the two strings of LCS, which
	// takes a step and a bit of memory for each. A stock Redis stops there too.
	LCSCells = 1 << 27
)

// Settings.
const (
	// SettingBytes bounds the value of a setting, which maxmemory does not count.
	SettingBytes = 1 * KiB

	// SettingPatternsBytes bounds all the patterns of one CONFIG GET, since each
	// is compiled and tried on every name. It leaves room to name every setting.
	SettingPatternsBytes = 16 * KiB
)

// Replies and connections.
const (
	// ReplyBytes bounds the reply to one read, which is built whole in memory.
	ReplyBytes = 256 * MiB

	// WriteRepliesBytes bounds the replies to the writes of one connection that
	// share a log entry, since none can be sent until all have run. Past it the
	// writes still run, and their longer replies give way to an error.
	WriteRepliesBytes = 512 * MiB

	// UnreadReplyBytes bounds the replies that a client has not read yet. At
	// this size the node stops reading its requests until it catches up.
	UnreadReplyBytes = 256 * MiB

	// UnreadMessageBytes bounds the messages that a subscriber has not read
	// yet. Publishers cannot be slowed, so at this size it is closed.
	UnreadMessageBytes = 32 * MiB

	// MonitoredBytes is how much of one command's arguments MONITOR shows. Escapes can make
	// a line four times as long, and it may be built with the replica locked.
	MonitoredBytes = 1 * MiB

	// Connections bounds the clients of one node. Each takes a descriptor, a
	// goroutine and its buffers.
	Connections = 10_000

	// TopicBytes bounds the channels and patterns of one node's subscribers. Every
	// replica keeps their names, and maxmemory does not count them.
	TopicBytes = 64 * MiB

	// ClientLabelBytes bounds a connection's name, and its library's, which
	// CLIENT LIST repeats for every connection.
	ClientLabelBytes = 1 * KiB

	// TrackedKeys, which is a setting's default, and TrackedKeyBytes bound what a node
	// remembers of its clients' caches. Past either, it invalidates some keys early.
	TrackedKeys     = 1_000_000
	TrackedKeyBytes = 256 * MiB

	// TrackedPrefixes bounds the prefixes of one client's CLIENT TRACKING BCAST.
	// Each is compared with every key that changes.
	TrackedPrefixes = 256
)

// Members bounds the nodes of a cluster. Each one takes a copy of every write from
// the leader, and past seven they add nothing to its safety.
const Members = 15

// Databases is how many numbered keyspaces there are, as in a stock Redis.
const Databases = 16

// RepeatedMembers bounds the members that a union or intersection of sorted sets
// visits for keys that it has named twice already. Each mention costs a pass, so
// a short request could otherwise keep every replica busy for hours.
const RepeatedMembers = 1 << 22

// Users.
const (
	// Users bounds the users, whose list is copied at each change.
	Users = 10_000

	// UserRules bounds one user's passwords, patterns, selectors and rules for
	// commands. Every replica may try each on every key that the user writes.
	UserRules = 512

	// RuleBytes bounds a user's name, and the pattern or the name in a rule.
	RuleBytes = PatternBytes
)

// Backups.
const (
	// BackupChunkBytes bounds one chunk, which is held whole in memory. It has
	// room for the largest element that a script or RESTORE can make, with its key.
	BackupChunkBytes = 768 * MiB

	// Restores bounds the restores in progress. Each holds its data aside.
	Restores = 8

	// RestoreIdleMillis is how long a restore waits for its next step before its
	// data is dropped. It outlasts any election.
	RestoreIdleMillis = 60_000
)

// Locks.
const (
	// LeaseMillis bounds a lease or a wait to ten years, which keeps arithmetic
	// on deadlines far from overflow in any client's number type.
	LeaseMillis = 3653 * 24 * 60 * 60 * 1000

	// LockTextBytes bounds a lock's name, owner, hold or note. Locks are exempt
	// from maxmemory, so each must be small.
	LockTextBytes = 1 * KiB

	// LockNames bounds the names of one LOCK.ACQUIREALL. While it waits, all of
	// them are looked at each time that any one comes free.
	LockNames = 128

	// LockHistoryBytes bounds the history of locks, which every snapshot holds.
	LockHistoryBytes = 64 * MiB
)

// Feeds.
const (
	// Feeds bounds the feeds of a cluster, since a change that is fed is compared with each one's stream.
	Feeds = 256
	// FeedsOfAKey bounds the feeds whose prefixes one key has, and so the entries for one change.
	FeedsOfAKey = 8
	// FeedTextBytes bounds a feed's prefix, and the name of its stream.
	FeedTextBytes = 1 * KiB
	// FeedValueBytes bounds the value in an entry, since a write of one byte copies all of it.
	FeedValueBytes = 1 * MiB
)

// Scripts. Every replica runs every script and applies nothing else meanwhile,
// so these are counted in work done, which is the same everywhere, not in time.
const (
	// ScriptBudget is the default of the setting script-budget, which counts in units
	// of ScriptBudgetUnit instructions. It covers what Redis does in about a second, and
	// no more, since all other requests wait while a runaway spends it.
	ScriptBudget     = 1000
	ScriptBudgetUnit = 1_000_000
	// MaxScriptBudget is some minutes, for which every node would answer nobody.
	MaxScriptBudget = 100_000

	// ScriptBytes bounds what one run holds at a time, with the data that it has added.
	ScriptBytes = 512 * MiB

	// FixedScriptInstructions and FixedScriptBytes, in which garbage counts, bound the
	// loading of libraries, and at level 1 every run.
	FixedScriptInstructions = 100_000_000
	FixedScriptBytes        = 256 * MiB

	// ScriptCoroutines bounds those of one run that have started and not ended.
	// Each has a stack that the collector must scan.
	ScriptCoroutines = 1000

	// ScriptSourceBytes bounds one script or library. Its compiled form can be
	// 120 times as large, and a replica may have to compile it for any call.
	ScriptSourceBytes = 1 * MiB

	// EvalScriptsBytes bounds the scripts that are kept because EVAL ran them.
	// Past it those not used lately are forgotten, and clients send them again.
	EvalScriptsBytes = 16 * MiB

	// LoadedScriptsBytes bounds the scripts of SCRIPT LOAD, and LibrariesBytes
	// those of FUNCTION LOAD. They stay until removed, and maxmemory does not count
	// them. One FUNCTION RESTORE compiles all the libraries at once.
	LoadedScriptsBytes = 64 * MiB
	LibrariesBytes     = 4 * MiB
)

// EvictionSamples bounds maxmemory-samples, as in Redis.
const EvictionSamples = 64
