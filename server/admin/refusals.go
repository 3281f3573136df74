package admin

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/local"
)

// refusalRows returns the commands of Redis that make no sense here. Each says what to use.
func refusalRows() []row {
	const (
		replication = "Raft does the replication: use 'latchkey status' and 'latchkey member'"
		sharding    = "a slot is never on two shards at once, so no client is told ASK"
		persistence = "every write is on disk before it is answered: use 'latchkey backup' for a copy, or RAFT.SNAPSHOT to compact the log"
		pausing     = "commands wait through a change of leader by themselves: use RAFT.TRANSFER to move it"
	)
	return slices.Concat(
		refuse(replication, 0, "replicaof", "slaveof", "replconf"),
		refuse(sharding, 0, "asking", "restore-asking", "trimslots"),
		refuse("use redis-cli --hotkeys, with an LFU policy", 0, "hotkeys"),
		refuse(persistence, 0, "bgsave", "bgrewriteaof", "lastsave"),
		refuse(pausing, local.KeepsCaching, "client|pause", "client|unpause"),
		refuse("use RAFT.TRANSFER to move the leadership", 0, "failover"),
		refuse("modules cannot be loaded: use EVAL or FUNCTION", 0, "module"),
		refuse("a node makes no connections for its clients: use DUMP and RESTORE, or 'latchkey import'", 0, "migrate"),
		refuse("use INFO, OBJECT and RAFT.DIGEST to look inside", 0, "debug"),
		refuse("use GET to see a HyperLogLog's bytes", 0, "pfdebug"),
		refuse("use PFADD and PFCOUNT", 0, "pfselftest"),
		refuse("use INFO server for the version", 0, "lolwut"),
		// As in Redis, these abort a transaction.
		refuse(replication, local.NotInTransaction, "sync", "psync"),
		refuse(persistence, local.NotInTransaction, "save"),
		refuse("send the node SIGTERM, on which it hands its leadership over", local.NotInTransaction, "shutdown"),
	)
}

func refuse(reason string, traits local.Traits, names ...string) (rows []row) {
	for _, name := range names {
		spec := command.Spec{Name: name, Arity: -1, Flags: command.Admin, Redact: command.RedactFrom(1), Summary: "Is not supported: " + reason + "."}
		refusal := command.Errorf("ERR %s is not supported by Latchkey: %s", spec.Title(), reason)
		rows = append(rows, row{Spec: spec, Handle: func(*Session, []string) command.Error { return refusal }})
	}
	return local.Family("unsupported", traits, rows)
}
