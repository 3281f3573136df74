package monitor

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
)

const prefix = "latchkey_"

func (m *monitor) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		m, m.Meter.sync, m.Meter.commit, m.Meter.readIndex, m.Meter.batchCommands, m.Meter.batchBytes,
		m.Meter.waited, m.Meter.held, m.Meter.expired,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return registry
}

// Describe describes nothing, which tells the registry that the metrics vary.
func (*monitor) Describe(chan<- *prometheus.Desc) {}

// Collect reads what the node keeps anyway, so it costs nothing between scrapes.
func (m *monitor) Collect(out chan<- prometheus.Metric) {
	s := scrape(out)
	m.collectRaft(s)
	m.collectState(s)
	m.collectClients(s)
	m.collectDisk(s)
	collectShards(s, m.Node.Figures().Shards)
	s.add("log_lines_dropped_total", "Lines that the reader of standard error did not take.", float64(m.Server.DroppedLogLines()))
	s.add("memory_heap_bytes", "Heap in use, as used_memory in INFO.", float64(process.HeapBytes()))
	s.add("memory_resident_bytes", "Memory that the system has given the process.", float64(process.ResidentBytes()))
	s.add("memory_limit_bytes", "What this node may use: --memory-limit, or its default.", float64(m.Memory))
	if m.CertificateExpiry != nil {
		s.add("tls_certificate_expiry_timestamp_seconds", "When this node's certificate runs out.", float64(m.CertificateExpiry().Unix()))
	}
}

type scrape chan<- prometheus.Metric

// add reports a value, with labels in pairs. A name that ends in _total is a counter's.
func (s scrape) add(name, help string, value float64, labels ...string) {
	kind, named := prometheus.GaugeValue, prometheus.Labels{}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = strings.ToValidUTF8(labels[i+1], "?")
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, named), kind, value)
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (m *monitor) collectRaft(s scrape) {
	status := m.Node.Status()
	s.add("info", "Is 1, and names the node.", 1, "node", status.NodeID, "cluster_id", status.ClusterID, "version", m.Version)
	s.add("raft_is_leader", "Whether this node leads.", truth(status.Role == "leader"))
	s.add("raft_has_leader", "Whether this node knows a leader.", truth(status.LeaderID != ""))
	s.add("raft_term", "The term, which rises with each election.", float64(status.Term))
	s.add("raft_level", "The cluster's level, which fixes its behaviour and formats.", float64(status.Level))
	s.add("raft_voters", "Members that make up majorities.", float64(status.Voters()))
	s.add("raft_commit_index", "The last entry that this node knows to be committed.", float64(status.CommitIndex))
	s.add("raft_applied_index", "The last entry that this node has applied.", float64(status.AppliedIndex))
	s.add("raft_snapshot_index", "The last entry in this node's snapshot.", float64(status.SnapshotIndex))
	for _, f := range m.Node.Followers() {
		s.add("raft_follower_up", "Whether a member answers the leader.", truth(f.Answering), "follower", f.ID)
		if hasKnownLag(f, status) {
			s.add("raft_follower_lag_entries", "Committed entries that a member is not known to have.", float64(f.Lag), "follower", f.ID)
		}
	}
	for _, peer := range status.Members {
		if peer.ID != status.NodeID {
			s.add("raft_peer_connected", "Whether this node has a connection to another member.", truth(m.Node.Reaches(peer.ID)), "peer", peer.ID)
		}
	}
	s.add("lazyfree_pending_objects", "Large values that are deleted and not yet freed.", float64(status.Reclaim.Pending))
	s.add("lazyfreed_objects_total", "Large values freed in the background.", float64(status.Reclaim.Freed))
}

func (m *monitor) collectDisk(s scrape) {
	s.add("snapshot_failures_total", "Snapshots that could not be written.", float64(m.Node.SnapshotFailures()))
	if space, err := m.Node.DiskSpace(); err == nil {
		s.add("disk_free_bytes", "Room left on the file system of the data directory.", float64(space.FreeBytes))
		s.add("disk_total_bytes", "Size of the file system of the data directory.", float64(space.TotalBytes))
	}
}

func (m *monitor) collectState(s scrape) {
	figures := m.Node.Figures()
	var keys, expiring int
	for _, size := range figures.Databases {
		keys, expiring = keys+size.Keys, expiring+size.Expiring
	}
	var overdue time.Duration
	if deadline, now := figures.NextDeadline, m.Node.Now(); deadline != logical.Never && deadline < now {
		overdue = time.Duration(now-deadline) * time.Millisecond
	}
	s.add("keys", "Keys in all databases.", float64(keys))
	s.add("keys_expiring", "Keys that have a TTL.", float64(expiring))
	s.add("expiry_lag_seconds", "How long ago the oldest key, lease or wait that is still to be removed was due.", overdue.Seconds())
	s.add("last_backup_timestamp_seconds", "When the cluster's latest saved backup was taken. 0 for never.", float64(figures.LastBackup)/1000)
	s.add("locks_held", "Locks that have a holder.", float64(figures.LocksHeld))
	s.add("lock_waiters", "Calls that wait for a lock.", float64(figures.LockWaiters))
	s.add("memory_locks_bytes", "Size of the locks and their waiters.", float64(figures.LockBytes))
	s.add("memory_locks_max_bytes", "The size past which new grants and waits get OOM. 0 for none.", float64(figures.MaxLockBytes))
	s.add("memory_dataset_bytes", "Size of the keys and values, as maxmemory counts it.", float64(figures.KeyBytes))
	s.add("memory_max_bytes", "The size past which writes get OOM: maxmemory, or its default. 0 for none.", float64(figures.MaxMemory))
}

func (m *monitor) collectClients(s scrape) {
	stats := m.Server.Stats()
	connected, blocked := m.Server.Clients()
	s.add("clients", "Connections of clients.", float64(connected))
	s.add("clients_blocked", "Clients that wait in a command.", float64(blocked))
	s.add("connections_total", "Connections accepted.", float64(stats.Connections.Load()))
	s.add("connections_rejected_total", "Connections refused at the limit.", float64(stats.RejectedConnections.Load()))
	s.add("clients_evicted_total", "Connections closed for maxmemory-clients.", float64(stats.EvictedClients.Load()))
	s.add("client_received_bytes_total", "Bytes from clients.", float64(stats.InputBytes.Load()))
	s.add("client_sent_bytes_total", "Bytes to clients.", float64(stats.OutputBytes.Load()))
	s.add("expired_keys_total", "Keys removed at the end of their TTL.", float64(stats.ExpiredKeys.Load()))
	s.add("evicted_keys_total", "Keys removed to stay within maxmemory.", float64(stats.EvictedKeys.Load()))
	for name, tally := range stats.Commands {
		if calls := tally.Calls.Load(); calls > 0 {
			s.add("commands_total", "Commands run for this node's clients.", float64(calls), "command", name)
			s.add("command_seconds_total", "Time spent running them, without any waiting.", float64(tally.Nanos.Load())/1e9, "command", name)
		}
	}
	// A counter that first appears above 0 shows no increase, and alerts would miss it.
	errors := stats.Errors()
	for _, code := range []string{"TRYAGAIN", "UNCERTAIN", "OOM"} {
		errors[code] += 0
	}
	for code, count := range errors {
		s.add("errors_total", "Error replies.", float64(count), "code", code)
	}
	for reason := acl.ForLogin; reason <= acl.ForChannel; reason++ {
		s.add("access_denied_total", "Logins and commands refused.", float64(stats.Denials.Total(reason)), "reason", reason.String())
	}
}
