package server

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// wantInfo expects fields of INFO, each given as "name:value".
func (c client) wantInfo(fields ...string) {
	c.t.Helper()
	info := harness.ParseInfo(c.ask("INFO everything").Text)
	for _, field := range fields {
		name, want, _ := strings.Cut(field, ":")
		if !matches(info[name], want) {
			c.t.Errorf("%s is %q, want %q", name, info[name], want)
		}
	}
}

func calls(name string, ran, rejected, failed int) string {
	return fmt.Sprintf("cmdstat_%s:calls=%d,…,rejected_calls=%d,failed_calls=%d", name, ran, rejected, failed)
}

func TestInfo(t *testing.T) {
	th := newTheatre(t)

	th.both("commands and errors are counted", func(s stage) {
		c := s.client(0)
		c.do("CONFIG RESETSTAT; SET k v; GET k; GET; LPOP k; NOSUCH; CLIENT GETNAME; PING",
			"OK", "OK", `"v"`, "(error) ERR …", wrongType, "(error) ERR …", "(nil)", "PONG")
		c.wantInfo(calls("set", 1, 0, 0), calls("get", 1, 1, 0), calls("lpop", 1, 0, 1), calls("client|getname", 1, 0, 0), calls("ping", 1, 0, 0),
			"errorstat_ERR:count=2", "errorstat_WRONGTYPE:count=1", "total_error_replies:3", "total_commands_processed:6")
	})

	th.both("so are those of transactions and scripts", func(s stage) {
		c := s.client(0)
		c.do("CONFIG RESETSTAT; WATCH k; MULTI; SET k v; INCR k; EXEC", "OK", "OK", "OK", "QUEUED", "QUEUED", "[OK, (error) …]")
		c.do(`EVAL "return redis.call('GET','k')" 0; EVAL "redis.pcall('LPOP','k')" 0; EXEC`, `"v"`, "(nil)", "(error) …")
		c.wantInfo(calls("watch", 1, 0, 0), calls("multi", 1, 0, 0), calls("exec", 2, 0, 1), calls("set", 1, 0, 0), calls("incr", 1, 0, 1),
			calls("eval", 2, 0, 0), calls("get", 1, 0, 0), calls("lpop", 1, 0, 1), "total_error_replies:3")
	})

	th.both("an error that a script passes on counts once", func(s stage) {
		c := s.client(0)
		c.do(`CONFIG RESETSTAT; SET k v; EVAL "redis.call('LPOP','k')" 0; LPOP k`, "OK", "OK", wrongType, wrongType)
		c.wantInfo(calls("eval", 1, 0, 1), calls("lpop", 2, 0, 2), "errorstat_WRONGTYPE:count=2", "total_error_replies:2")
	})

	th.both("what a script is refused counts as rejected", func(s stage) {
		c := s.client(0)
		c.do(`CONFIG RESETSTAT; EVAL "redis.pcall('GET')" 0; EVAL_RO "redis.call('SET','k','v')" 0`, "OK", "(nil)", "(error) ERR Write commands …")
		c.wantInfo(calls("get", 0, 1, 0), calls("set", 0, 1, 0), calls("eval_ro", 1, 0, 1), "total_error_replies:2")
	})

	th.both("reads count the keys that they find and miss", func(s stage) {
		c := s.client(0)
		c.do("CONFIG RESETSTAT; SET k v; XADD log 1-1 f v; GET k; GET none", "OK", "OK", `"1-1"`, `"v"`, "(nil)")
		c.wantInfo("keyspace_hits:1", "keyspace_misses:1")
		c.do("EXISTS k none log; TTL k; XRANGE log - +", integer(2), integer(-1), "[…]")
		c.wantInfo("keyspace_hits:5", "keyspace_misses:2")
		c.do(`EVAL "return redis.call('GET','none')" 0; MULTI; MGET k none; EXEC`, "(nil)", "OK", "QUEUED", "[…]")
		c.wantInfo("keyspace_hits:6", "keyspace_misses:4")
	})

	th.both("so do the writes that read", func(s stage) {
		c := s.client(0)
		c.do("CONFIG RESETSTAT; SET k 1; INCR k; SADD s a; LPOP none; GETEX k; SET k v GET; GETSET new v; GETDEL none",
			"OK", "OK", integer(2), integer(1), "(nil)", `"2"`, `"2"`, "(nil)", "(nil)")
		c.wantInfo("keyspace_hits:2", "keyspace_misses:2")
		c.do("SUNIONSTORE a s none; ZUNIONSTORE b 2 s none; BITOP OR c k none; COPY k d", integer(1), integer(1), integer(1), integer(1))
		c.wantInfo("keyspace_hits:6", "keyspace_misses:5")
	})

	th.both("scripts and functions are counted", func(s stage) {
		c := s.client(0)
		c.do(`SCRIPT FLUSH; EVAL "return 1" 0; EVAL "return 2" 0; EVAL "return 3" 0`, "OK", integer(1), integer(2), integer(3))
		c.do(`FUNCTION LOAD "#!lua name=pair\nredis.register_function('a', function() end) redis.register_function('b', function() end)"`, `"pair"`)
		c.wantInfo("number_of_cached_scripts:3", "number_of_functions:2", "number_of_libraries:1")
	})

	th.both("a blocked command counts once", func(s stage) {
		c, admin := s.client(0), s.client(0)
		admin.do("CONFIG RESETSTAT", "OK")
		c.block("BLPOP q 0")
		admin.wantInfo("blocked_clients:1")
		admin.do("RPUSH q x", integer(1))
		c.hear(`["q", "x"]`)
		admin.wantInfo("blocked_clients:0", calls("blpop", 1, 0, 0))
	})

	th.both("a key that is waited for counts once", func(s stage) {
		admin, popper, reader, other := s.client(0), s.client(0), s.client(0), s.client(0)
		admin.do("XGROUP CREATE s g $ MKSTREAM", "OK")
		popper.block("BLPOP q r 0")
		reader.block("XREADGROUP GROUP g ada BLOCK 0 STREAMS s >")
		other.block("XREAD BLOCK 0 STREAMS s $")
		admin.wantInfo("total_blocking_keys:3", "total_blocking_keys_on_nokey:1")
		admin.do("RPUSH q x; XADD s 1-1 f v", integer(1), `"1-1"`)
		for _, c := range []client{popper, reader, other} {
			c.hear("[…]")
		}
		admin.wantInfo("total_blocking_keys:0", "total_blocking_keys_on_nokey:0")
	})

	th.both("keys, expiries and clients", func(s stage) {
		c := s.resp3(0)
		c.do("CONFIG RESETSTAT; MSET a 1 b 2; EXPIRE a 1000; SELECT 3; SET c 3; SET d 4 PX 1", "OK", "OK", integer(1), "OK", "OK", "OK")
		c.await("INFO stats", `…expired_keys:1\r…`)
		c.do("CLIENT TRACKING ON; GET c; PSUBSCRIBE p", "OK", `"3"`, "(push) …")
		s.client(0).wantInfo("db0:keys=2,expires=1,…", "db3:keys=1,expires=0,…", "connected_clients:2", "total_connections_received:1",
			"tracking_clients:1", "tracking_total_keys:1", "pubsub_patterns:1",
			"redis_version:7.…", "redis_mode:standalone", "role:master", "loading:0", "maxmemory_policy:noeviction")
	})

	th.ours("what dashboards read", func(s stage) {
		c, watcher, subscriber := s.client(0), s.client(0), s.client(0)
		watcher.do("WATCH k", "OK")
		subscriber.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		c.do("SET k v; SET a v EX 1000000; SET b v EX 2999000; RAFT.SNAPSHOT", "OK", "OK", "OK", "OK")
		c.wantInfo("db0:keys=3,expires=2,avg_ttl=1999…")
		c.wantInfo("pubsub_clients:1", "watching_clients:1", "rdb_saves:1", "rdb_bgsave_in_progress:0", "rdb_last_bgsave_status:ok",
			"used_memory_peak_human:…M", "total_system_memory_human:…G", "mem_fragmentation_ratio:….…")
		before := th.Nodes[0].InfoInt("rdb_changes_since_last_save")
		c.do("SET k w", "OK")
		if after := th.Nodes[0].InfoInt("rdb_changes_since_last_save"); after <= before || after >= th.Nodes[0].InfoInt("raft_applied_index") {
			s.t.Errorf("the changes since the snapshot went from %d to %d", before, after)
		}
		if age := time.Since(time.Unix(th.Nodes[0].InfoInt("rdb_last_save_time"), 0)); age < 0 || age > harness.Patience {
			s.t.Errorf("the snapshot is %v old", age)
		}
		harness.Eventually(s.t, "a rate", func() error {
			if rate := th.Nodes[0].InfoInt("instantaneous_ops_per_sec"); rate == 0 {
				return errors.New("it is 0")
			}
			return nil
		})
	})

	th.both("LATENCY HISTOGRAM and latencystats", func(s stage) {
		c := s.client(0)
		c.do("CONFIG RESETSTAT; GET k; GET k; SET k v; CLIENT ID", "OK", "(nil)", "(nil)", "OK", "(integer) …")
		c.do("LATENCY HISTOGRAM GET nosuch lcs; LATENCY HISTOGRAM client",
			`["get", ["calls", (integer) 2, "histogram_usec", […(integer) 2]]]`, `["client|id", ["calls", (integer) 1, "histogram_usec", [(integer) …, (integer) 1]]]`)
		c.wantInfo("latency_percentiles_usec_set:p50=…,p99=…,p99.9=…")
		c.do(`CONFIG SET latency-tracking-info-percentiles "0 1e1 99.990"; CONFIG SET latency-tracking-info-percentiles 101`, "OK", "(error) … between [0.0,100.0]")
		c.wantInfo("latency_percentiles_usec_set:p0=…,p10=…,p99.99=…")
		c.do("CONFIG SET latency-tracking no; CONFIG RESETSTAT; GET k; LATENCY HISTOGRAM; INFO latencystats", "OK", "OK", `"v"`, "[]", `"# Latencystats\r\n"`)
	})

	th.both("LATENCY's events", func(s stage) {
		const slow = `EVAL "for i = 1, 3e6 do end" 0`
		c := s.client(0)
		c.do(slow+"; LATENCY LATEST; LATENCY HISTORY command; LATENCY GRAPH command; LATENCY DOCTOR",
			"(nil)", "[]", "[]", "(error) ERR No samples available for event 'command'", "…CONFIG SET latency-monitor-threshold…")
		c.do("CONFIG SET latency-monitor-threshold 1", "OK")
		c.do(slow+"; CONFIG SET latency-monitor-threshold 1000000; LATENCY LATEST; LATENCY HISTORY command; LATENCY GRAPH command; LATENCY DOCTOR",
			"(nil)", "OK", `[…["command", (integer) …, (integer) …, (integer) …]…]`, "[[(integer) …, (integer) …]]", `"command - high … ms, low … ms (all time high … ms)\n…`, "…command: …")
		c.do("LATENCY RESET command nosuch; LATENCY HISTORY command; LATENCY RESET; LATENCY LATEST", integer(1), "[]", "(integer) …", "[]")
	})

	th.both("sections", func(s stage) {
		s.client(0).do("INFO nosuch; INFO CLUSTER; INFO cpu clients", `""`, `"# Cluster\r\ncluster_enabled:0\r\n"`, `"# Clients\r\n…\r\n\r\n# CPU\r\n…`)
	})

	th.both("SLOWLOG", func(s stage) {
		c := s.client(0)
		c.do("CLIENT SETNAME me; CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 3; SLOWLOG RESET", "OK", "OK", "OK")
		c.do("SET k "+strings.Repeat("x", 130)+"; SLOWLOG GET 1", "OK", `[[(integer) …, ["SET", "k", "`+strings.Repeat("x", 128)+`... (2 more bytes)"], "…", "me"]]`)
		c.do("DEL"+strings.Repeat(" j", 40)+"; SLOWLOG GET 1", integer(0), `…"j", "... (10 more arguments)"]…`)
		c.do("MULTI; STRLEN k; EXEC; SLOWLOG GET 1", "OK", "QUEUED", "[(integer) 130]", `…["STRLEN", "k"]…`)
		c.do("WATCH k; MULTI; EXEC; SLOWLOG GET 2", "OK", "OK", "[]", `[[…["MULTI"]…], […["WATCH", "k"]…]]`)
		c.do("DEL j; PING; UNSUBSCRIBE; SLOWLOG GET", integer(0), "PONG", "[…]", `[[…["UNSUBSCRIBE"]…], […["PING"]…], […["DEL", "j"]…]]`)
		c.do("AUTH someone secret; SLOWLOG GET 1", "(error) …", `…["AUTH", "(redacted)"…`)
		c.do("SLOWLOG LEN; SLOWLOG GET -2", integer(3), "(error) ERR count should be greater than or equal to -1")
		c.do("CONFIG SET slowlog-log-slower-than -1", "OK")
		c.do("SLOWLOG RESET; GET j; SLOWLOG GET", "OK", "(nil)", "[]")
	})
}

func TestMaxmemory(t *testing.T) {
	th := newTheatre(t)
	const oom = "(error) OOM command not allowed when used memory > 'maxmemory'."

	th.both("what grows is refused on every node, and the rest goes on", func(s stage) {
		s.client(0).do("MSET k v a 1 b 1 c 1; CONFIG SET maxmemory 1", "OK", "OK")
		for node, key := range []string{"a", "b", "c"} {
			s.client(node).do("SET new v; RPUSH q x; GET k; EXPIRE k 1000; DEL "+key, oom, oom, `"v"`, integer(1), integer(1))
		}
		s.client(1).do(`EVAL "return redis.call('SET','new','v')" 0`, "(error) OOM …")
		s.client(2).do("CONFIG SET maxmemory 0; SET new v", "OK", "OK")
	})

	th.both("a limit of 1 is passed even with no keys", func(s stage) {
		s.client(0).do("CONFIG SET maxmemory 1; SET k v", "OK", oom)
	})

	th.both("a transaction that grows is refused as it is queued, or else at EXEC", func(s stage) {
		early, late := s.client(0), s.client(1)
		early.do("SET k v; MULTI; DEL k; SET new v", "OK", "OK", "QUEUED", "QUEUED")
		late.do("CONFIG SET maxmemory 1", "OK")
		early.do("EXEC", "(error) EXECABORT … OOM …")
		late.do("MULTI; SET new v; EXEC", "OK", oom, "(error) EXECABORT … previous errors.")
		late.do("CONFIG SET maxmemory 0; MULTI; SET new v; EXEC", "OK", "OK", "QUEUED", "[OK]")
	})

	th.ours("all nodes draw the line at the same write", func(s stage) {
		clients := []client{s.client(0), s.client(1), s.client(2)}
		clients[0].do("CONFIG SET maxmemory 20000", "OK")
		stored := 0
		for clients[stored%3].ask(fmt.Sprintf("SET key-%d %s", stored, strings.Repeat("v", 1000))).Type != '-' {
			if stored++; stored > 20 {
				s.t.Fatal("the limit does not hold")
			}
		}
		size := harness.ParseInfo(clients[stored%3].ask("INFO memory").Text)["used_memory_dataset"]
		for _, c := range clients {
			c.do("SET one more; DBSIZE", oom, integer(stored))
			c.wantInfo("used_memory_dataset:"+size, "maxmemory:20000")
		}
		clients[1].do("LOCK.ACQUIRE job me 60000; LOCK.RENEW job me 60000; LOCK.RELEASE job me", "(integer) …", "(integer) …", integer(1))
		clients[2].do("MULTI; DEL key-0 key-1; EXEC; MULTI; SET one more; EXEC", "OK", "QUEUED", "[(integer) 2]", "OK", "QUEUED", "[OK]")
	})
}
