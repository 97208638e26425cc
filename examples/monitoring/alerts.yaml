# Each alert has an entry in docs/runbook.md. Where there is no `namespace` label, the rules work without it.
groups:
  - name: redis-autopilot
    rules:
      - alert: RedisAutopilotNoPrimary
        expr: max by (namespace, group) (redis_autopilot_writable) == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: 'No member of {{ $labels.group }} takes writes.'

      - alert: RedisAutopilotUnpublished
        expr: max by (namespace, group) (redis_autopilot_trouble{code="unpublished"}) == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: 'Clients may not find the primary of {{ $labels.group }} by its name.'

      - alert: RedisAutopilotLossyFailover
        expr: time() - max by (namespace, group) (redis_autopilot_last_lossy_failover_timestamp_seconds > 0) < 3600
        labels: { severity: critical }
        annotations:
          summary: 'A failover of {{ $labels.group }} in the last hour may have lost confirmed writes.'

      - alert: RedisAutopilotGroupGone
        expr: |-
          max by (namespace, group) (max_over_time(redis_autopilot_members[1h]))
          unless max by (namespace, group) (redis_autopilot_members)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No agent of {{ $labels.group }} answers Prometheus.'

      - alert: RedisAutopilotTrouble
        expr: redis_autopilot_trouble{code!~"paused|store-unavailable|unpublished"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.member }} of {{ $labels.group }} reports {{ $labels.code }}.'

      - alert: RedisAutopilotStoreUnavailable
        expr: max by (namespace, group) (redis_autopilot_trouble{code="store-unavailable"}) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'Members of {{ $labels.group }} cannot use the store, which a failover needs.'

      - alert: RedisAutopilotPaused
        expr: max by (namespace, group) (redis_autopilot_trouble{code="paused"}) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'Automatic failover of {{ $labels.group }} has been paused for an hour.'

      - alert: RedisAutopilotDegraded
        expr: max by (namespace, group) (redis_autopilot_members - 1 - redis_autopilot_voters) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.group }} has members that could not take over.'

      - alert: RedisAutopilotFrequentFailovers
        expr: |-
          max by (namespace, group) (sum without (cause) (
            increase(redis_autopilot_failovers_total{cause=~"crash|unresponsive|silence|unfit"}[30m])
          )) > 2.5
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.group }} has had three or more unplanned failovers in 30 minutes.'

      - alert: RedisAutopilotReplicaLagging
        expr: redis_autopilot_replication_lag_seconds > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.member }} of {{ $labels.group }} is more than 10 s behind.'

      - alert: RedisAutopilotLeaseMarginLow
        expr: |-
          avg_over_time(redis_autopilot_lease_margin_seconds[5m]) < 0.3 * redis_autopilot_failure_timeout_seconds
          and redis_autopilot_writable == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.member }} of {{ $labels.group }} often comes close to losing its lease.'

      - alert: RedisAutopilotStoreSlow
        expr: |-
          histogram_quantile(0.9, sum by (namespace, group, le) (
            rate(redis_autopilot_store_request_duration_seconds_bucket[10m])
          )) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The store of {{ $labels.group }} is slow, and so would a failover be.'

      - alert: RedisAutopilotHookFailing
        expr: sum without (outcome) (increase(redis_autopilot_hook_runs_total{outcome=~"failed|timeout", hook!="health"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: 'The {{ $labels.hook }} hook of {{ $labels.member }} in {{ $labels.group }} has failed.'

      - alert: RedisAutopilotBackupLagging
        expr: max by (namespace, group) (redis_autopilot_backup_lag_seconds) > 10
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'The continuous backup of {{ $labels.group }} is more than 10 s behind.'

      - alert: RedisAutopilotBackupStale
        expr: time() - max by (namespace, group) (redis_autopilot_backup_last_success_timestamp_seconds) > 2 * 3600
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.group }} has no snapshot from the last two hours.'

      - alert: RedisAutopilotCertificateExpiring
        expr: redis_autopilot_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The certificate of {{ $labels.member }} in {{ $labels.group }} ends within a week.'

      - alert: RedisAutopilotProxyNoPrimary
        expr: redis_autopilot_proxy_has_primary == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: 'The proxy {{ $labels.proxy }} has no primary of {{ $labels.group }} to send commands to.'

      - alert: RedisAutopilotProxyGone
        expr: |-
          max by (namespace, group) (max_over_time(redis_autopilot_proxy_has_primary[1h]))
          unless max by (namespace, group) (redis_autopilot_proxy_has_primary)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No proxy of {{ $labels.group }} answers Prometheus.'

      - alert: RedisAutopilotProxyUnconfirmed
        expr: max by (namespace, group) (redis_autopilot_proxy_unconfirmed) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: 'Writes through the proxy of {{ $labels.group }} are acknowledged with no replica to confirm them.'

      - alert: RedisAutopilotProxyAtLimit
        expr: |-
          increase(redis_autopilot_proxy_refused_connections_total[10m]) > 0
          or sum without (reason) (increase(redis_autopilot_proxy_closed_connections_total{reason="memory"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: 'The proxy {{ $labels.proxy }} of {{ $labels.group }} has refused or closed connections at one of its limits.'
