package fsm_test

import (
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// newFollowing begins an import named "f", with a lease of 30 s. Its copy has a key that is overdue.
func newFollowing(t *testing.T) *restoring {
	r := newRestoring(t)
	r.Sleep(startMillis)
	r.begin("IFEMPTY")
	r.stage(listChunk(backup.Key{Name: "overdue", Deadline: fsmtest.Epoch + startMillis - 5000}, "a"))
	for range 2 {
		r.expect("OK", "RAFT.FOLLOW BEGIN f 30000 r 2")
	}
	r.expect("(integer) 1", "RAFT.RESTORE END r")
	r.Check()
	return r
}

const startMillis = 10_000

func startPlus(millis logical.Unix) string {
	return strconv.FormatInt(int64(fsmtest.Epoch+startMillis+millis), 10)
}

func TestABatchIsAppliedOnceAndWhole(t *testing.T) {
	r := newFollowing(t)
	for range 2 {
		r.expect("OK", "RAFT.FOLLOW APPLY f 0 0  0 2 INCR n  5 3 SET n five  0 2 PFCOUNT n  0 3 PUBLISH news hello")
	}
	r.expect("(error) ERR the import has 1 batches", "RAFT.FOLLOW APPLY f 2 0  0 2 INCR n")
	r.expect(`(error) WRONGTYPE Operation against a key holding the wrong kind of value (at the source's "INCR overdue", in database 0)`,
		"RAFT.FOLLOW APPLY f 1 0  0 2 INCR n  0 3 FUNCTION LOAD", "#!lua name=l\nredis.register_function('f', function() end)",
		"5", "1", "FLUSHDB", "0", "2", "INCR", "overdue")
	for _, refused := range []string{"0 3 ACL DELUSER ann", "0 3 EVAL return 0", "0 4 LOCK.ACQUIRE l ann 100", "0 1 NOSUCH", "16 2 INCR n", "0 3 INCR n", "0"} {
		r.expect("(error) ERR", "RAFT.FOLLOW APPLY f 1 0  0 2 INCR n "+refused)
	}
	r.Check()
	r.expect(`"1"`, "GET n")
	r.expect("[]", "FUNCTION LIST")
	r.expect("OK", "RAFT.FOLLOW APPLY f 1 0  5 4 COPY n m REPLACE  5 3 MOVE m 0")
	r.expect(`"five"`, "GET m")
}

func TestAReplayedMessageKeepsItsIDEvenIfItIsARepeat(t *testing.T) {
	r := newFollowing(t)
	r.expect("OK", "RAFT.FOLLOW APPLY f 0 0  0 9 XADD s IDMP ann one FORCE 90000000000000-1 n 1  0 9 XADD s IDMP ann one FORCE 90000000000000-2 n 1")
	r.expect("(integer) 1", "RAFT.FOLLOW END f")
	r.expect(`"90000000000000-2"`, "XADD s IDMP ann one * n 1")
	r.expect("(integer) 2", "XLEN s")
}

func TestNothingExpiresWhileFollowing(t *testing.T) {
	r := newFollowing(t)
	past := startPlus(-1000)
	r.expect("OK", "RAFT.FOLLOW APPLY f 0 0  0 5 SET set v PXAT "+past+"  0 3 SET expired v  0 3 PEXPIREAT expired "+past+"  0 4 PSETEX brief 10 v")
	r.Sleep(20_000)
	r.expect("OK", "RAFT.FOLLOW RENEW f")
	r.Check()
	r.expect("(integer) 4", "DBSIZE")
	r.expect("(integer) 0", "PTTL overdue")
	r.expect("(integer) "+past, "PEXPIRETIME set")
	r.Sleep(20_000)
	r.expect("OK", "RAFT.FOLLOW APPLY f 1 7000  0 3 RPUSH overdue b  0 3 PEXPIREAT overdue", startPlus(50_000))
	r.expect("(integer) 1", "RAFT.FOLLOW END f")
	r.expect(`["overdue"]`, "KEYS *")
	r.expect(`["a", "b"]`, "LRANGE overdue 0 -1")
	r.expect("(integer) "+startPlus(57_000), "PEXPIRETIME overdue")
	r.Check()
}

func TestNothingIsEvictedWhileFollowing(t *testing.T) {
	r := newFollowing(t)
	r.expect("OK", "CONFIG SET maxmemory 1000 maxmemory-policy allkeys-random")
	r.expect("OK", "RAFT.FOLLOW APPLY f 0 0  0 4 SETRANGE large 1000000 x")
	r.Append(fsm.Eviction{{Key: "large"}})
	r.expect("(integer) 2", "DBSIZE")
	r.expect("(error) OOM", "RAFT.FOLLOW APPLY f 1 0  0 2 INCR n")
}

func TestClientsWriteOnlyOnceFollowingHasEnded(t *testing.T) {
	for name, end := range map[string]func(*restoring){
		"END":     func(r *restoring) { r.expect("(integer) 1", "RAFT.FOLLOW END") },
		"silence": func(r *restoring) { r.Sleep(30_001) },
		"a restore": func(r *restoring) {
			r.begin("REPLACE")
			r.stage(listChunk(backup.Key{Name: "other"}, "a"))
			r.commit("OK")
			r.expect("(integer) 1", "RAFT.RESTORE END r")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFollowing(t)
			r.expect("(integer) 0", "RAFT.FOLLOW END another")
			for _, write := range []string{"SET k v", "FLUSHALL", "FUNCTION FLUSH", "LOCK.ATTACH l 1 overdue", `EVAL "return redis.call('LPOP', 'overdue')" 0`} {
				r.expect("(error) READONLY", write)
			}
			r.expect("(integer) 1", `EVAL "return redis.call('LLEN', 'overdue')" 0`)
			r.expect("(integer) 1", "LOCK.ACQUIRE l ann 100")
			r.expect("OK", "CONFIG SET maxmemory 1gb")

			end(r)
			r.expect("OK", "SET k v")
			r.expect("(integer) 0", "EXISTS overdue")
			r.expect("(error) NOTFOLLOWING", "RAFT.FOLLOW APPLY f 0 0  0 2 DEL k")
			r.expect("(error) ERR there is no such restore", "RAFT.FOLLOW BEGIN f 30000 r 2")
			r.begin("REPLACE")
			r.stage(listChunk(backup.Key{Name: "again"}, "a"))
			r.expect("(error) NOTFOLLOWING", "RAFT.FOLLOW RECOPY f r 2")
			r.expect(`"v"`, "GET k")
		})
	}
}
