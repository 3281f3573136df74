package info

import (
	"fmt"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/server/local"
)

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

func (r *report) decimal(name string, value float64) { r.text(name, fmt.Sprintf("%.2f", value)) }

func (r *report) percentage(name string, part, whole int64) {
	r.text(name, fmt.Sprintf("%.2f%%", 100*float64(part)/float64(whole)))
}

func (r *report) either(name string, is bool, yes, no string) {
	if is {
		r.text(name, yes)
	} else {
		r.text(name, no)
	}
}

// size gives bytes twice, as Redis does: exactly, and for people.
func (r *report) size(name string, bytes int64) {
	r.number(name, bytes)
	human, scaled := fmt.Sprintf("%dB", bytes), float64(bytes)
	for _, unit := range "KMGT" {
		scaled /= 1024
		if scaled >= 1 {
			human = fmt.Sprintf("%.2f%c", scaled, unit)
		}
	}
	r.text(name+"_human", human)
}

func (s *Sources) serverSection(r *report) {
	r.text("redis_version", local.RedisVersion)
	r.text("latchkey_version", s.Version)
	r.text("redis_mode", s.Settings.Mode())
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.count("arch_bits", strconv.IntSize)
	r.count("process_id", os.Getpid())
	r.text("run_id", s.RunID)
	r.text("tcp_port", s.Port)
	r.number("server_time_usec", time.Now().UnixMicro())
	r.number("uptime_in_seconds", int64(s.Stats.Uptime()/time.Second))
	r.number("uptime_in_days", int64(s.Stats.Uptime()/(24*time.Hour)))
}

func (s *Sources) clientsSection(r *report) {
	connected, blocked := s.Server.Clients()
	r.count("connected_clients", connected)
	r.count("maxclients", s.Server.MaxClients())
	census := s.Clients.Census()
	r.count("client_recent_max_input_buffer", census.LargestInput)
	r.count("client_recent_max_output_buffer", census.LargestOutput)
	r.count("blocked_clients", blocked)
	r.count("tracking_clients", s.Tracker.Stats().Clients)
	r.count("pubsub_clients", census.Subscribed)
	r.count("watching_clients", census.Watching)
	keys, onDeletion := s.Waits.CountKeys()
	r.count("total_blocking_keys", keys)
	r.count("total_blocking_keys_on_nokey", onDeletion)
}

func (s *Sources) memorySection(r *report) {
	reclaimed := s.Node.Status().Reclaim
	heap, resident := process.HeapBytes(), process.ResidentBytes()
	peak := s.samples.peakWith(heap)
	r.size("used_memory", heap)
	r.size("used_memory_rss", resident)
	r.size("used_memory_peak", peak)
	r.percentage("used_memory_peak_perc", heap, peak)
	r.size("total_system_memory", process.SystemMemory())
	r.decimal("mem_fragmentation_ratio", float64(resident)/float64(heap))
	r.number("mem_fragmentation_bytes", resident-heap)
	figures := s.Node.Figures()
	r.number("used_memory_dataset", figures.KeyBytes)
	r.number("used_memory_locks", figures.LockBytes)
	r.number("maxmemory_locks", figures.MaxLockBytes)
	if figures.IsOutOfMemory() {
		r.number("maxmemory_refusing", 1)
	}
	r.size("maxmemory_effective", figures.MaxMemory)
	r.count("number_of_cached_scripts", figures.Scripts)
	r.count("number_of_functions", figures.Functions)
	r.count("number_of_libraries", figures.Libraries)
	r.size("maxmemory", s.Settings.Get().MaxMemory)
	r.size("memory_limit", int64(s.Settings.Memory))
	r.size("maxmemory_clients_effective", s.Settings.Pool.Limit())
	r.number("mem_clients_normal", s.Settings.Pool.Used())
	r.text("maxmemory_policy", figures.Eviction.Policy.Name)
	r.text("mem_allocator", "go")
	r.number("lazyfree_pending_objects", reclaimed.Pending)
	r.number("lazyfreed_objects", reclaimed.Freed)
}

// A node holds commands while it starts, so to a client it is never loading. Its snapshots stand for
// Redis's RDB files, and its log for the AOF. It exits if it cannot write to that.
func (s *Sources) persistenceSection(r *report) {
	for _, name := range []string{"loading", "async_loading", "aof_rewrite_in_progress", "aof_rewrite_scheduled"} {
		r.number(name, 0)
	}
	status, snapshots := s.Node.Status(), s.Node.SnapshotStats()
	if snapshots.LatestAt.IsZero() { // Redis gives the time of its start
		snapshots.LatestAt = time.Now().Add(-s.Stats.Uptime())
	}
	r.number("rdb_changes_since_last_save", max(int64(status.AppliedIndex)-int64(status.SnapshotIndex), 0))
	r.either("rdb_bgsave_in_progress", snapshots.IsWriting, "1", "0")
	r.number("rdb_last_save_time", snapshots.LatestAt.Unix())
	r.either("rdb_last_bgsave_status", snapshots.LastFailed, "err", "ok")
	r.number("rdb_saves", snapshots.Saved)
	r.number("aof_enabled", 1)
	r.text("aof_last_write_status", "ok")
	r.number("snapshot_failures", s.Node.SnapshotFailures())
	figures := s.Node.Figures()
	r.number("last_backup_time", int64(figures.LastBackup/1000))
	r.either("import_following", figures.IsFollowing, "1", "0")
	if space, err := s.Node.DiskSpace(); err == nil {
		r.size("disk_free_bytes", space.FreeBytes)
		r.size("disk_total_bytes", space.TotalBytes)
	}
}

func (s *Sources) statsSection(r *report) {
	tracked, counts := s.Tracker.Stats(), s.counts()
	commands, input, output := s.samples.rates(counts)
	r.number("total_connections_received", s.Stats.Connections.Load())
	r.number("total_commands_processed", counts.commands)
	r.number("instantaneous_ops_per_sec", int64(math.Round(commands)))
	r.number("total_net_input_bytes", counts.input)
	r.number("total_net_output_bytes", counts.output)
	r.decimal("instantaneous_input_kbps", input/limits.KiB)
	r.decimal("instantaneous_output_kbps", output/limits.KiB)
	r.number("rejected_connections", s.Stats.RejectedConnections.Load())
	r.number("expired_subkeys", s.Stats.ExpiredFields.Load())
	r.number("expired_keys", s.Stats.ExpiredKeys.Load())
	r.number("evicted_keys", s.Stats.EvictedKeys.Load())
	r.number("evicted_clients", s.Stats.EvictedClients.Load())
	r.number("keyspace_hits", s.Stats.KeyHits.Load())
	r.number("keyspace_misses", s.Stats.KeyMisses.Load())
	r.count("pubsub_channels", s.Hub.CountNames(pubsub.Channel))
	r.count("pubsub_patterns", s.Hub.CountNames(pubsub.Pattern))
	r.count("pubsubshard_channels", s.Hub.CountNames(pubsub.Shard))
	r.count("tracking_total_keys", tracked.Keys)
	r.count("tracking_total_items", tracked.Items)
	r.count("tracking_total_prefixes", tracked.Prefixes)
	r.number("total_error_replies", s.Stats.ErrorReplies.Load())
	r.number("client_output_buffer_limit_disconnections", s.Stats.OverflowedClients.Load())
	r.number("acl_access_denied_auth", s.Stats.Denials.Total(acl.ForLogin))
	r.number("acl_access_denied_cmd", s.Stats.Denials.Total(acl.ForCommand))
	r.number("acl_access_denied_key", s.Stats.Denials.Total(acl.ForKey))
	r.number("acl_access_denied_channel", s.Stats.Denials.Total(acl.ForChannel))
	r.number("log_lines_dropped", s.Server.DroppedLogLines())
}

func (s *Sources) cpuSection(r *report) {
	user, system := process.CPUTime()
	r.text("used_cpu_sys", fmt.Sprintf("%.6f", system.Seconds()))
	r.text("used_cpu_user", fmt.Sprintf("%.6f", user.Seconds()))
}

func (s *Sources) commandsSection(r *report) {
	for _, name := range slices.Sorted(maps.Keys(s.Stats.Commands)) {
		tally := s.Stats.Commands[name]
		calls, micros, rejected := tally.Calls.Load(), tally.Nanos.Load()/1000, tally.Rejected.Load()
		if calls+rejected > 0 {
			r.text("cmdstat_"+name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				calls, micros, float64(micros)/float64(max(calls, 1)), rejected, tally.Failed.Load()))
		}
	}
}

func (s *Sources) errorsSection(r *report) {
	counts := s.Stats.Errors()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		r.text("errorstat_"+code, fmt.Sprintf("count=%d", counts[code]))
	}
}

func (s *Sources) raftSection(r *report) {
	status := s.Node.Status()
	r.text("raft_cluster_id", status.ClusterID)
	if shards := s.Settings.Shards(); shards != nil {
		r.text("raft_deployment_id", shards.Map.Deployment)
	}
	r.text("raft_node_id", status.NodeID)
	r.text("raft_role", status.Role)
	r.number("raft_term", int64(status.Term))
	r.text("raft_leader_id", status.LeaderID)
	r.text("raft_leader_addr", status.LeaderAddr)
	r.number("raft_commit_index", int64(status.CommitIndex))
	r.number("raft_applied_index", int64(status.AppliedIndex))
	r.number("raft_snapshot_index", int64(status.SnapshotIndex))
	if last, known := s.Node.LastEntry(); known {
		r.number("raft_last_log_term", int64(last.Term))
		r.number("raft_last_log_index", int64(last.Index))
	}
	if status.IsBusy {
		r.number("raft_busy", 1)
	}
	r.count("raft_voters", status.Voters())
	r.number("raft_level", int64(status.Level))
}

func (s *Sources) locksSection(r *report) {
	figures := s.Node.Figures()
	r.count("locks_held", figures.LocksHeld)
	r.count("lock_waiters", figures.LockWaiters)
}

func (s *Sources) keyspaceSection(r *report) {
	figures, now := s.Node.Figures(), s.Node.Now()
	for db, size := range figures.Databases {
		if size.Keys > 0 {
			meanTTL := max(figures.MeanDeadlines[db]-now, 0)
			r.text("db"+strconv.Itoa(db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d,subexpiry=%d", size.Keys, size.Expiring, meanTTL, size.TimedHashes))
		}
	}
}

func (s *Sources) clusterSection(r *report) {
	shards := s.Settings.Shards()
	if shards == nil {
		r.number("cluster_enabled", 0)
		return
	}
	r.number("cluster_enabled", 1)
	r.text("cluster_shard_id", string(shards.Self))
	for _, m := range shards.Own().Members {
		if m.Node == s.Node.Status().NodeID {
			r.text("cluster_node_id", m.ID)
		}
	}
	// Unlike CLUSTER NODES, this is given with no leader, when an operator needs it most.
	count := 0
	for _, each := range shards.Map.Present() {
		for _, m := range each.Members {
			r.text(fmt.Sprint("cluster_member", count), fmt.Sprintf("shard=%s,id=%s,name=%s,address=%s", each.ID, m.ID, m.Node, m.Address))
			count++
		}
	}
}
