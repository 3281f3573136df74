package level

// Changes to what logged commands do. A test puts each into level 1 in turn, and
// expects the replicas of a mixed cluster to split.
const (
	// BriefHelpInScripts gives a script that calls HELP only the subcommands' names,
	// so that their descriptions are no longer replicated behaviour. Level 1's text is
	// in fsm/command/help_level1.txt.
	BriefHelpInScripts Change = 2
	// DumpsOfAnyVersion has RESTORE and FUNCTION RESTORE judge a payload by its type
	// and not by its version, and name a type that is unknown. RESTORE and RAFT.RESTORE
	// take hashes with deadlines on fields, and streams with receipts, released entries or
	// any count of entries added.
	DumpsOfAnyVersion Change = 2
	// Redis8 has the commands that Redis 7.2 had follow Redis 8.8: its new options, its replies and
	// its errors. Scripts get what Redis has added to Lua.
	Redis8 Change = 2
	// DelayedRelease gives LOCK.RELEASE the option AFTER.
	DelayedRelease Change = 2
	// LargerScripts takes a script's budget from the setting script-budget, and does not
	// count its garbage as memory.
	LargerScripts Change = 2
	// UndoneScripts takes back all that a script has done, if a limit ends it.
	UndoneScripts Change = 2
	// BoundedBatches ends a batch with the command that brings its work to command.BatchWork.
	// Its node sends the rest again, so other nodes' batches get their turns in between.
	BoundedBatches Change = 2
	// KeyUsage tells a script that calls OBJECT IDLETIME why it may not. Level 1 says that nobody may.
	KeyUsage Change = 2
)

// Changes to formats, and to what nodes ask of each other.
const (
	// TaggedSnapshots writes snapshots in format 2, which names each section.
	TaggedSnapshots Change = 2
	// SetupInBackups writes a backup that is to have the users, settings and feeds in format 2.
	SetupInBackups Change = 2
	// LevelOnRecord writes the data directory in format 2, which holds the level.
	LevelOnRecord Change = 2
	// ReplicatedMaster has the Sentinels name a master that is in the log, and not the leader.
	ReplicatedMaster Change = 2
	// SharedSubscribers has each node log how many subscribers it has. Before it PUBLISH
	// and PUBSUB count those of the node that answers, and a script sees none.
	SharedSubscribers Change = 2
	// PeersProvePassword has a node with a password, and without mutual TLS, refuse a
	// member that does not prove that it knows it. A newcomer must at any level.
	PeersProvePassword Change = 2
	// MemoryLimits has the leader log each member's memory limit. The smallest bounds
	// the state. Until one is logged, only maxmemory does.
	MemoryLimits Change = 2
	// Generations has each data directory count its generations, by which the other nodes
	// tell an old copy of it.
	Generations Change = 2
	// EarlyRenewals sends renewals in batches of their own, and answers them while the entries
	// ahead of them are still being applied. A script that ends a grant then waits for a fence.
	EarlyRenewals Change = 2
	// Origins logs a client's address with each command that may change a lock, and keeps it
	// with a waiter, for the history.
	Origins Change = 2
	// GuardedTransactions lets a transaction name grants that must hold. At level 1 such a
	// transaction is refused whole.
	GuardedTransactions Change = 2
)
