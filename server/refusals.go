package server

import "github.com/latchkey-kv/latchkey/fsm/command"

// These are the commands of Redis that make no sense here. Each says what to use.
func init() {
	const (
		replication = "Raft does the replication: use 'latchkey status' and 'latchkey member'"
		sharding    = "this instance has cluster support disabled, since every node serves every key: connect as to a standalone Redis"
		persistence = "every write is on disk before it is answered: use 'latchkey backup' for a copy, or RAFT.SNAPSHOT to compact the log"
		pausing     = "commands wait through a change of leader by themselves: use RAFT.TRANSFER to move it"
	)
	// As in Redis, these abort a transaction.
	traitsOf := map[string]traits{"save": notInTransaction, "shutdown": notInTransaction, "sync": notInTransaction, "psync": notInTransaction}
	for name, reason := range map[string]string{
		"replicaof": replication, "slaveof": replication, "replconf": replication, "sync": replication, "psync": replication,
		"cluster": sharding, "asking": sharding, "restore-asking": sharding,
		"save": persistence, "bgsave": persistence, "bgrewriteaof": persistence, "lastsave": persistence,
		"client|pause": pausing, "client|unpause": pausing,
		"failover":   "use RAFT.TRANSFER to move the leadership",
		"module":     "modules cannot be loaded: use EVAL or FUNCTION",
		"migrate":    "a node makes no connections for its clients: use DUMP and RESTORE, or 'latchkey import'",
		"debug":      "use INFO, OBJECT and RAFT.DIGEST to look inside",
		"pfdebug":    "use GET to see a HyperLogLog's bytes",
		"pfselftest": "use PFADD and PFCOUNT",
		"monitor":    "use SLOWLOG, INFO commandstats or keyspace notifications",
		"latency":    "use SLOWLOG or INFO commandstats",
		"lolwut":     "use INFO server for the version",
		"shutdown":   "send the node SIGTERM, on which it hands its leadership over",
	} {
		spec := command.Spec{Name: name, Arity: -1, Flags: command.Admin, Summary: "Is not supported: " + reason + "."}
		refusal := command.Errorf("ERR %s is not supported by Latchkey: %s", spec.Title(), reason)
		register("unsupported", []row{{spec, func(*conn, []string) command.Error { return refusal }, traitsOf[name]}})
	}
}
