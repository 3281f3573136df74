# Prometheus alert rules for nodes that are scraped under the job "latchkey".
groups:
  - name: latchkey
    rules:
      - alert: LatchkeyNodeDown
        expr: up{job="latchkey"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Start it, or replace it before another node fails."

      - alert: LatchkeyNoLeader
        expr: latchkey_raft_has_leader == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no leader, and serves nobody. Check that it can reach a majority."

      - alert: LatchkeyFollowerSilent
        expr: latchkey_raft_follower_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The leader cannot reach {{ $labels.follower }}. Look for 'cannot reach a peer' in the leader's log."

      - alert: LatchkeyFollowerBehind
        expr: latchkey_raft_follower_lag_entries > 1000 and latchkey_raft_follower_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.follower }} is {{ $value }} entries behind. Check its disk and its network."

      - alert: LatchkeyFrequentElections
        expr: changes(latchkey_raft_term[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The leader keeps changing. Look for a slow disk or network, or raise --election-timeout."

      - alert: LatchkeyCommandsFailing
        expr: sum by (job, instance) (increase(latchkey_errors_total{code=~"TRYAGAIN|UNCERTAIN"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Commands on {{ $labels.instance }} have timed out waiting for a majority."

      - alert: LatchkeySlowDisk
        expr: histogram_quantile(0.99, rate(latchkey_log_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take {{ $value | humanizeDuration }} at the 99th percentile."

      - alert: LatchkeySlowCommits
        expr: histogram_quantile(0.99, rate(latchkey_commit_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes on {{ $labels.instance }} take {{ $value | humanizeDuration }} at the 99th percentile."

      - alert: LatchkeyExpiryBehind
        expr: latchkey_expiry_lag_seconds > 30 and latchkey_raft_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Keys come due faster than they are removed, and hold their memory meanwhile."

      - alert: LatchkeyMemoryNearlyFull
        expr: latchkey_memory_dataset_bytes / (latchkey_memory_max_bytes > 0) > 0.9 and latchkey_raft_is_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The data is at {{ $value | humanizePercentage }} of maxmemory. Past it, writes get OOM."

      # The next snapshot is as large as the data, and so is the log that leads up to it.
      - alert: LatchkeyDiskNearlyFull
        expr: latchkey_disk_free_bytes < 2 * latchkey_memory_dataset_bytes + 256 * 1024 * 1024
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left. A node whose log fills its disk exits."

      - alert: LatchkeySnapshotsFailing
        expr: increase(latchkey_snapshot_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write a snapshot, so its log only grows. Check its disk's free space."

      - alert: LatchkeyMoveStuck
        expr: latchkey_shard_slots_leaving > 0 and changes(latchkey_shard_moves_total[2m]) == 0 and latchkey_raft_is_leader == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The shard of {{ $labels.instance }} cannot hand over its slots, and any that are frozen are unavailable. Run 'latchkey shard status'."

      - alert: LatchkeyLogLinesDropped
        expr: increase(latchkey_log_lines_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The log of {{ $labels.instance }} is losing lines. Check whatever reads its standard error."

      - alert: LatchkeyConnectionsRefused
        expr: increase(latchkey_connections_rejected_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its limit of connections."

      - alert: LatchkeyLoginsFailing
        expr: rate(latchkey_access_denied_total{reason="auth"}[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Logins keep failing on {{ $labels.instance }}. ACL LOG there shows whose."

      - alert: LatchkeyCertificateExpiring
        expr: latchkey_tls_certificate_expiry_timestamp_seconds - time() < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left. Renew it with 'latchkey certs'."
