# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: 'NoPrimary: a brief election is no outage'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_writable{group="g", member="a"}', values: 1 0 1 0x5 }
      - { series: 'redis_autopilot_writable{group="g", member="b"}', values: 0x8 }
    alert_rule_test:
      - { alertname: RedisAutopilotNoPrimary, eval_time: 1m, exp_alerts: [] }
      - alertname: RedisAutopilotNoPrimary
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, group: g }
            exp_annotations: { summary: 'No member of g takes writes.' }

  - name: 'Unpublished: once for the group, and not as a Trouble too'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_trouble{group="g", member="a", code="unpublished"}', values: 0 0 1x5 }
      - { series: 'redis_autopilot_trouble{group="g", member="b", code="unpublished"}', values: 0 0 1x5 }
    alert_rule_test:
      - { alertname: RedisAutopilotUnpublished, eval_time: 1m, exp_alerts: [] }
      - { alertname: RedisAutopilotTrouble, eval_time: 6m, exp_alerts: [] }
      - alertname: RedisAutopilotUnpublished
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, group: g }
            exp_annotations: { summary: 'Clients may not find the primary of g by its name.' }

  - name: 'LossyFailover: only for an hour, and not for a group that never had one'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_last_lossy_failover_timestamp_seconds{group="g", member="a"}', values: 0 0 120x70 }
    alert_rule_test:
      - { alertname: RedisAutopilotLossyFailover, eval_time: 1m, exp_alerts: [] }
      - { alertname: RedisAutopilotLossyFailover, eval_time: 65m, exp_alerts: [] }
      - alertname: RedisAutopilotLossyFailover
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, group: g }
            exp_annotations: { summary: 'A failover of g in the last hour may have lost confirmed writes.' }

  - name: 'GroupGone: not while one agent answers'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_members{group="g", member="a"}', values: 2 stale }
      - { series: 'redis_autopilot_members{group="g", member="b"}', values: 2x5 stale }
    alert_rule_test:
      - { alertname: RedisAutopilotGroupGone, eval_time: 5m, exp_alerts: [] }
      - alertname: RedisAutopilotGroupGone
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, group: g }
            exp_annotations: { summary: 'No agent of g answers Prometheus.' }

  - name: 'Trouble: not for a short one, nor for a pause'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_trouble{group="g", member="a", code="no-quorum"}', values: 1x5 }
      - { series: 'redis_autopilot_trouble{group="g", member="a", code="paused"}', values: 1x5 }
    alert_rule_test:
      - { alertname: RedisAutopilotTrouble, eval_time: 1m, exp_alerts: [] }
      - alertname: RedisAutopilotTrouble
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, group: g, member: a, code: no-quorum }
            exp_annotations: { summary: 'a of g reports no-quorum.' }

  - name: 'StoreUnavailable: once for the whole group'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_trouble{group="g", member="a", code="store-unavailable"}', values: 1x5 }
      - { series: 'redis_autopilot_trouble{group="g", member="b", code="store-unavailable"}', values: 1x5 }
    alert_rule_test:
      - { alertname: RedisAutopilotStoreUnavailable, eval_time: 1m, exp_alerts: [] }
      - alertname: RedisAutopilotStoreUnavailable
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'Members of g cannot use the store, which a failover needs.' }

  - name: 'Paused: only when it seems forgotten'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_trouble{group="g", member="a", code="paused"}', values: 1x70 }
    alert_rule_test:
      - { alertname: RedisAutopilotPaused, eval_time: 30m, exp_alerts: [] }
      - alertname: RedisAutopilotPaused
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'Automatic failover of g has been paused for an hour.' }

  - name: 'Degraded: not for a restart'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_members{group="g", member="a"}', values: 3x20 }
      - { series: 'redis_autopilot_voters{group="g", member="a"}', values: 2 1 1 2x5 1x10 }
    alert_rule_test:
      - { alertname: RedisAutopilotDegraded, eval_time: 8m, exp_alerts: [] }
      - alertname: RedisAutopilotDegraded
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'g has members that could not take over.' }

  - name: 'FrequentFailovers: switchovers do not count, and no failover counts twice'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_failovers_total{group="g", member="a", cause="switchover"}', values: 0+1x20 }
      - { series: 'redis_autopilot_failovers_total{group="g", member="a", cause="crash"}', values: 0x4 1x4 2x10 }
      - { series: 'redis_autopilot_failovers_total{group="g", member="b", cause="crash"}', values: 0x4 1x4 2x10 }
      - { series: 'redis_autopilot_failovers_total{group="g", member="a", cause="silence"}', values: 0x15 1x5 }
    alert_rule_test:
      - { alertname: RedisAutopilotFrequentFailovers, eval_time: 15m, exp_alerts: [] }
      - alertname: RedisAutopilotFrequentFailovers
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'g has had three or more unplanned failovers in 30 minutes.' }

  - name: 'ReplicaLagging: only when it lasts'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_replication_lag_seconds{group="g", member="a"}', values: 30x10 }
      - { series: 'redis_autopilot_replication_lag_seconds{group="g", member="b"}', values: 0x10 }
    alert_rule_test:
      - { alertname: RedisAutopilotReplicaLagging, eval_time: 2m, exp_alerts: [] }
      - alertname: RedisAutopilotReplicaLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, group: g, member: a }
            exp_annotations: { summary: 'a of g is more than 10 s behind.' }

  - name: 'LeaseMarginLow: against the failure timeout'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_lease_margin_seconds{group="g", member="a"}', values: 1.4x10 0.3x15 }
      - { series: 'redis_autopilot_failure_timeout_seconds{group="g", member="a"}', values: 2x25 }
      - { series: 'redis_autopilot_writable{group="g", member="a"}', values: 1x25 }
    alert_rule_test:
      - { alertname: RedisAutopilotLeaseMarginLow, eval_time: 10m, exp_alerts: [] }
      - alertname: RedisAutopilotLeaseMarginLow
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, group: g, member: a }
            exp_annotations: { summary: 'a of g often comes close to losing its lease.' }

  - name: 'StoreSlow: when most calls take over half a second'
    interval: 1m
    input_series:
      - {
          series: 'redis_autopilot_store_request_duration_seconds_bucket{group="g", member="a", le="0.5"}',
          values: 0+4x15 60x30,
        }
      - {
          series: 'redis_autopilot_store_request_duration_seconds_bucket{group="g", member="a", le="1"}',
          values: 0+4x45,
        }
      - {
          series: 'redis_autopilot_store_request_duration_seconds_bucket{group="g", member="a", le="+Inf"}',
          values: 0+4x45,
        }
    alert_rule_test:
      - { alertname: RedisAutopilotStoreSlow, eval_time: 15m, exp_alerts: [] }
      - alertname: RedisAutopilotStoreSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'The store of g is slow, and so would a failover be.' }

  - name: 'HookFailing: the health hook has the trouble unfit instead'
    interval: 1m
    input_series:
      - {
          series: 'redis_autopilot_hook_runs_total{group="g", member="a", hook="onChange", outcome="failed"}',
          values: 0x4 1x5,
        }
      - {
          series: 'redis_autopilot_hook_runs_total{group="g", member="a", hook="health", outcome="failed"}',
          values: 0+1x10,
        }
    alert_rule_test:
      - { alertname: RedisAutopilotHookFailing, eval_time: 3m, exp_alerts: [] }
      - alertname: RedisAutopilotHookFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, group: g, member: a, hook: onChange }
            exp_annotations: { summary: 'The onChange hook of a in g has failed.' }

  - name: 'BackupLagging: when the lag grows'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_backup_lag_seconds{group="g", member="a"}', values: 1x4 60+60x5 }
    alert_rule_test:
      - { alertname: RedisAutopilotBackupLagging, eval_time: 4m, exp_alerts: [] }
      - alertname: RedisAutopilotBackupLagging
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'The continuous backup of g is more than 10 s behind.' }

  - name: 'BackupStale: after two missed snapshots'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_backup_last_success_timestamp_seconds{group="g", member="a"}', values: 60x150 }
    alert_rule_test:
      - { alertname: RedisAutopilotBackupStale, eval_time: 100m, exp_alerts: [] }
      - alertname: RedisAutopilotBackupStale
        eval_time: 140m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations: { summary: 'g has no snapshot from the last two hours.' }

  - name: 'CertificateExpiring: a week ahead'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_tls_certificate_expiry_timestamp_seconds{group="g", member="a"}', values: 606000x40 }
    alert_rule_test:
      - { alertname: RedisAutopilotCertificateExpiring, eval_time: 15m, exp_alerts: [] }
      - alertname: RedisAutopilotCertificateExpiring
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning, group: g, member: a }
            exp_annotations: { summary: 'The certificate of a in g ends within a week.' }

  - name: 'ProxyNoPrimary: not for an election, and only for the proxy that is cut off'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_proxy_has_primary{group="g", proxy="p"}', values: 1 0 1 0x5 }
      - { series: 'redis_autopilot_proxy_has_primary{group="g", proxy="q"}', values: 1 0 1x6 }
    alert_rule_test:
      - { alertname: RedisAutopilotProxyNoPrimary, eval_time: 1m, exp_alerts: [] }
      - alertname: RedisAutopilotProxyNoPrimary
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, group: g, proxy: p }
            exp_annotations: { summary: 'The proxy p has no primary of g to send commands to.' }

  - name: 'ProxyGone: not for a rollout, nor for a group that has no proxy'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_proxy_has_primary{group="g", proxy="p"}', values: 1 stale }
      - { series: 'redis_autopilot_proxy_has_primary{group="g", proxy="q"}', values: _ 1x4 stale }
      - { series: 'redis_autopilot_members{group="h", member="a"}', values: 3x10 }
    alert_rule_test:
      - { alertname: RedisAutopilotProxyGone, eval_time: 5m, exp_alerts: [] }
      - alertname: RedisAutopilotProxyGone
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, group: g }
            exp_annotations: { summary: 'No proxy of g answers Prometheus.' }

  - name: 'ProxyUnconfirmed: once for the whole group, and not while replicas attach'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_proxy_unconfirmed{group="g", proxy="p"}', values: 0 1 0 1x5 }
      - { series: 'redis_autopilot_proxy_unconfirmed{group="g", proxy="q"}', values: 0 1 0 1x5 }
    alert_rule_test:
      - { alertname: RedisAutopilotProxyUnconfirmed, eval_time: 1m, exp_alerts: [] }
      - alertname: RedisAutopilotProxyUnconfirmed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, group: g }
            exp_annotations:
              summary: 'Writes through the proxy of g are acknowledged with no replica to confirm them.'

  - name: 'ProxyAtLimit: for clients and for memory, and not for what a failover closes'
    interval: 1m
    input_series:
      - { series: 'redis_autopilot_proxy_refused_connections_total{group="g", proxy="p"}', values: 0x3 5x3 }
      - series: 'redis_autopilot_proxy_closed_connections_total{group="g", proxy="q", reason="memory"}'
        values: 0x3 1x3
      - series: 'redis_autopilot_proxy_closed_connections_total{group="g", proxy="r", reason="unknown-outcome"}'
        values: 0+9x7
    alert_rule_test:
      - { alertname: RedisAutopilotProxyAtLimit, eval_time: 3m, exp_alerts: [] }
      - alertname: RedisAutopilotProxyAtLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, group: g, proxy: p }
            exp_annotations: { summary: 'The proxy p of g has refused or closed connections at one of its limits.' }
          - exp_labels: { severity: warning, group: g, proxy: q }
            exp_annotations: { summary: 'The proxy q of g has refused or closed connections at one of its limits.' }
