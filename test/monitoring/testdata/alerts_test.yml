# For `promtool test rules`. Each series is healthy for 20 minutes, and then is not.
rule_files: [../../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="latchkey"}', values: 1x20 0x20}
      - {series: 'latchkey_raft_has_leader', values: 1x20 0x20}
      - {series: 'latchkey_raft_follower_up{follower="n3"}', values: 1x20 0x20}
      - {series: 'latchkey_raft_follower_up{follower="n2"}', values: 1x20 1x20}
      - {series: 'latchkey_raft_follower_lag_entries{follower="n2"}', values: 10x20 5000x20}
      - {series: 'latchkey_raft_term', values: 2x20 3+1x20}
      - {series: 'latchkey_errors_total{code="TRYAGAIN"}', values: 0x20 1+1x20}
      - {series: 'latchkey_errors_total{code="WRONGTYPE"}', values: 0+9x20 189+9x20}
      - {series: 'latchkey_log_sync_seconds_bucket{le="0.01"}', values: 0+60x20 1200x20}
      - {series: 'latchkey_log_sync_seconds_bucket{le="1"}', values: 0+60x20 1260+60x20}
      - {series: 'latchkey_log_sync_seconds_bucket{le="+Inf"}', values: 0+60x20 1260+60x20}
      - {series: 'latchkey_commit_seconds_bucket{le="0.01"}', values: 0+60x20 1200x20}
      - {series: 'latchkey_commit_seconds_bucket{le="1"}', values: 0+60x20 1260+60x20}
      - {series: 'latchkey_commit_seconds_bucket{le="+Inf"}', values: 0+60x20 1260+60x20}
      - {series: 'latchkey_raft_is_leader', values: 1x20 1x20}
      - {series: 'latchkey_expiry_lag_seconds', values: 0x20 60x20}
      - {series: 'latchkey_memory_dataset_bytes', values: 95x20 95x20}
      - {series: 'latchkey_memory_max_bytes', values: 0x20 100x20}
      - {series: 'latchkey_disk_free_bytes', values: 9000000000x20 30000000x20}
      - {series: 'latchkey_snapshot_failures_total', values: 0x20 1+1x20}
      - {series: 'latchkey_shard_slots_leaving', values: 9000-100x20 6900x20}
      - {series: 'latchkey_shard_moves_total', values: 0+1x20 21x20}
      - {series: 'latchkey_log_lines_dropped_total', values: 0x20 1+1x20}
      - {series: 'latchkey_connections_rejected_total', values: 0x20 1+1x20}
      - {series: 'latchkey_access_denied_total{reason="auth"}', values: 0+1x20 120+120x20}
      - {series: 'latchkey_tls_certificate_expiry_timestamp_seconds', values: 9000000x20 90000x20}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="LatchkeyNodeDown"}', value: 1}
          - {labels: '{alertname="LatchkeyNoLeader"}', value: 1}
          - {labels: '{alertname="LatchkeyFollowerSilent"}', value: 1}
          - {labels: '{alertname="LatchkeyFollowerBehind"}', value: 1}
          - {labels: '{alertname="LatchkeyFrequentElections"}', value: 1}
          - {labels: '{alertname="LatchkeyCommandsFailing"}', value: 1}
          - {labels: '{alertname="LatchkeySlowDisk"}', value: 1}
          - {labels: '{alertname="LatchkeySlowCommits"}', value: 1}
          - {labels: '{alertname="LatchkeyExpiryBehind"}', value: 1}
          - {labels: '{alertname="LatchkeyMemoryNearlyFull"}', value: 1}
          - {labels: '{alertname="LatchkeyDiskNearlyFull"}', value: 1}
          - {labels: '{alertname="LatchkeySnapshotsFailing"}', value: 1}
          - {labels: '{alertname="LatchkeyMoveStuck"}', value: 1}
          - {labels: '{alertname="LatchkeyLogLinesDropped"}', value: 1}
          - {labels: '{alertname="LatchkeyConnectionsRefused"}', value: 1}
          - {labels: '{alertname="LatchkeyLoginsFailing"}', value: 1}
          - {labels: '{alertname="LatchkeyCertificateExpiring"}', value: 1}
