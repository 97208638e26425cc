global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: redis-autopilot
    static_configs:
      # Every member's HTTP port.
      - targets: ['redis-0:8008', 'redis-1:8008', 'redis-2:8008']
      # And that of every proxy, if there are any.
      # - targets: ['app-0:8008', 'app-1:8008']
