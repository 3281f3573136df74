package server

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
)

func init() {
	register("server", []row{
		{command.Spec{Name: "info", Arity: -1, Flags: command.Dangerous, Syntax: "[section [section ...]]",
			Summary: "Reports on this node. It needs no leader."}, info, 0},
		{command.Spec{Name: "config|resetstat", Arity: 2, Flags: command.Admin | command.Dangerous,
			Summary: "Sets this node's counts in INFO to zero."}, resetStats, 0},
	})
}

type section struct {
	title string
	write func(*Server, *report)
	// optional is left out unless it is named, or "all" is.
	optional bool
}

var sections = []section{
	{title: "Server", write: (*Server).serverSection},
	{title: "Clients", write: (*Server).clientsSection},
	{title: "Memory", write: (*Server).memorySection},
	{title: "Persistence", write: (*Server).persistenceSection},
	{title: "Stats", write: (*Server).statsSection},
	{title: "Replication", write: (*Server).replicationSection},
	{title: "CPU", write: (*Server).cpuSection},
	{title: "Commandstats", write: (*Server).commandsSection, optional: true},
	{title: "Errorstats", write: (*Server).errorsSection},
	{title: "Cluster", write: func(_ *Server, r *report) { r.number("cluster_enabled", 0) }},
	{title: "Raft", write: (*Server).raftSection},
	{title: "Locks", write: (*Server).locksSection},
	{title: "Keyspace", write: (*Server).keyspaceSection},
}

func info(c *conn, args []string) command.Error {
	var r report
	for _, s := range sections {
		wanted := func(arg string) bool {
			return is(arg, s.title) || is(arg, "all") || is(arg, "everything") || (is(arg, "default") && !s.optional)
		}
		if (len(args) == 1 && !s.optional) || slices.ContainsFunc(args[1:], wanted) {
			r.heading(s.title)
			s.write(c.server, &r)
		}
	}
	c.reply.Verbatim("txt", r.String())
	if len(args) == 2 && is(args[1], "replication") {
		c.endFailedCheck()
	}
	return ""
}

func resetStats(c *conn, _ []string) command.Error {
	c.server.stats.Reset()
	return c.ok()
}

// report is the text of INFO.
type report struct{ strings.Builder }

func (r *report) heading(title string) {
	if r.Len() > 0 {
		r.WriteString("\r\n")
	}
	r.WriteString("# " + title + "\r\n")
}

func (r *report) text(name, value string) { r.WriteString(name + ":" + value + "\r\n") }

func (r *report) number(name string, value int64) { r.text(name, strconv.FormatInt(value, 10)) }

func (r *report) count(name string, value int) { r.number(name, int64(value)) }

// size gives bytes twice, as Redis does: exactly, and for people.
func (r *report) size(name string, bytes int64) {
	r.number(name, bytes)
	human, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGT" {
		if scaled /= 1024; scaled >= 1 {
			human = fmt.Sprintf("%.2f%c", scaled, unit)
		}
	}
	r.text(name+"_human", human)
}

func (s *Server) serverSection(r *report) {
	r.text("redis_version", redisVersion)
	r.text("latchkey_version", s.config.Version)
	r.text("redis_mode", "standalone")
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.count("arch_bits", strconv.IntSize)
	r.count("process_id", os.Getpid())
	r.text("run_id", s.runID)
	r.count("tcp_port", s.port)
	r.number("server_time_usec", time.Now().UnixMicro())
	r.number("uptime_in_seconds", int64(s.now()/time.Second))
	r.number("uptime_in_days", int64(s.now()/(24*time.Hour)))
}

func (s *Server) clientsSection(r *report) {
	r.count("connected_clients", s.countClients())
	r.count("maxclients", s.maxClients())
	r.number("blocked_clients", s.waits.count.Load())
	r.count("tracking_clients", s.tracker.Stats().Clients)
	keys, onDeletion := s.waits.countKeys()
	r.count("total_blocking_keys", keys)
	r.count("total_blocking_keys_on_nokey", onDeletion)
}

func (s *Server) memorySection(r *report) {
	reclaimed := s.node.Status().Reclaim
	r.size("used_memory", process.HeapBytes())
	r.size("used_memory_rss", process.ResidentBytes())
	s.node.Inspect(func(m *fsm.Machine, _ logical.Time) {
		state := m.State()
		libraries, functions := state.Libraries.Len()
		r.number("used_memory_dataset", state.Keys.Bytes())
		r.size("maxmemory_effective", state.MaxMemory())
		r.count("number_of_cached_scripts", state.Scripts.Len())
		r.count("number_of_functions", functions)
		r.count("number_of_libraries", libraries)
	})
	r.size("maxmemory", s.settings.Load().MaxMemory)
	r.size("memory_limit", int64(s.config.Memory))
	r.size("maxmemory_clients_effective", s.pool.Limit())
	r.number("mem_clients_normal", s.pool.Used())
	r.text("maxmemory_policy", "noeviction")
	r.text("mem_allocator", "go")
	r.number("lazyfree_pending_objects", reclaimed.Pending)
	r.number("lazyfreed_objects", reclaimed.Freed)
}

// A node holds commands while it starts, so to a client it is never loading.
func (s *Server) persistenceSection(r *report) {
	for _, name := range []string{"loading", "async_loading", "rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled"} {
		r.number(name, 0)
	}
	r.number("aof_enabled", 1)
	r.number("snapshot_failures", s.node.SnapshotFailures())
	if space, err := s.node.DiskSpace(); err == nil {
		r.size("disk_free_bytes", space.FreeBytes)
		r.size("disk_total_bytes", space.TotalBytes)
	}
}

// DroppedLogLines counts the lines of the node's log that were never written.
func (s *Server) DroppedLogLines() int64 {
	if s.config.DroppedLogLines == nil {
		return 0
	}
	return s.config.DroppedLogLines()
}

func (s *Server) statsSection(r *report) {
	tracked := s.tracker.Stats()
	r.number("total_connections_received", s.stats.Connections.Load())
	r.number("total_commands_processed", s.stats.Calls())
	r.number("total_net_input_bytes", s.stats.InputBytes.Load())
	r.number("total_net_output_bytes", s.stats.OutputBytes.Load())
	r.number("rejected_connections", s.stats.RejectedConnections.Load())
	r.number("expired_keys", s.stats.ExpiredKeys.Load())
	r.number("evicted_keys", 0)
	r.number("evicted_clients", s.stats.EvictedClients.Load())
	r.number("keyspace_hits", s.stats.KeyHits.Load())
	r.number("keyspace_misses", s.stats.KeyMisses.Load())
	r.count("pubsub_channels", s.hub.CountNames(pubsub.Channel))
	r.count("pubsub_patterns", s.hub.CountNames(pubsub.Pattern))
	r.count("pubsubshard_channels", s.hub.CountNames(pubsub.Shard))
	r.count("tracking_total_keys", tracked.Keys)
	r.count("tracking_total_items", tracked.Items)
	r.count("tracking_total_prefixes", tracked.Prefixes)
	r.number("total_error_replies", s.stats.ErrorReplies.Load())
	r.number("acl_access_denied_auth", s.denials.Total("auth"))
	r.number("acl_access_denied_cmd", s.denials.Total("command"))
	r.number("acl_access_denied_key", s.denials.Total("key"))
	r.number("acl_access_denied_channel", s.denials.Total("channel"))
	r.number("log_lines_dropped", s.DroppedLogLines())
}

func (s *Server) cpuSection(r *report) {
	user, system := process.CPUTime()
	r.text("used_cpu_sys", fmt.Sprintf("%.6f", system.Seconds()))
	r.text("used_cpu_user", fmt.Sprintf("%.6f", user.Seconds()))
}

func (s *Server) commandsSection(r *report) {
	for _, name := range slices.Sorted(maps.Keys(s.stats.Commands)) {
		tally := s.stats.Commands[name]
		calls, micros, rejected := tally.Calls.Load(), tally.Nanos.Load()/1000, tally.Rejected.Load()
		if calls+rejected > 0 {
			r.text("cmdstat_"+name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				calls, micros, float64(micros)/float64(max(calls, 1)), rejected, tally.Failed.Load()))
		}
	}
}

func (s *Server) errorsSection(r *report) {
	counts := s.stats.Errors()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		r.text("errorstat_"+code, fmt.Sprintf("count=%d", counts[code]))
	}
}

func (s *Server) raftSection(r *report) {
	status := s.node.Status()
	r.text("raft_cluster_id", status.ClusterID)
	r.text("raft_node_id", status.NodeID)
	r.text("raft_role", status.Role)
	r.number("raft_term", int64(status.Term))
	r.text("raft_leader_id", status.LeaderID)
	r.text("raft_leader_addr", status.LeaderAddr)
	r.number("raft_commit_index", int64(status.CommitIndex))
	r.number("raft_applied_index", int64(status.AppliedIndex))
	r.number("raft_snapshot_index", int64(status.SnapshotIndex))
	if last, known := s.node.LastEntry(); known {
		r.number("raft_last_log_term", int64(last.Term))
		r.number("raft_last_log_index", int64(last.Index))
	}
	r.count("raft_voters", status.Voters())
	r.number("raft_level", int64(status.Level))
}

func (s *Server) locksSection(r *report) {
	s.node.Inspect(func(m *fsm.Machine, _ logical.Time) {
		r.count("locks_held", m.State().Locks.Held())
		r.count("lock_waiters", m.State().Locks.Waiters())
	})
}

func (s *Server) keyspaceSection(r *report) {
	s.node.Inspect(func(m *fsm.Machine, _ logical.Time) {
		for db := range limits.Databases {
			view := m.View(db)
			if keys, expiring := view.Len(); keys > 0 {
				// Redis's avg_ttl is an estimate, and 0 when it has none.
				r.text("db"+strconv.Itoa(db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", keys, expiring))
			}
		}
	})
}
