# Written by: node scripts/generate-docs.js
# docs/values.md has examples. An empty value or 0 stands for the default.

# For a parent chart's `condition`. The chart itself only notes that it is set.
# enabled: true

# Names the group <release>-<this>. Default: <release>.
nameOverride: ''

# Names the group. The name of an existing group cannot change.
fullnameOverride: ''

# The agent's image, as a full reference.
image: redis-autopilot:local

# Members, the primary included. A change restarts none.
replicas: 3

# sidecar: the agent runs beside redis.image. entrypoint: it starts the Redis of its own image.
mode: sidecar

# Redis's image, configuration and resources.
redis:
  # For sidecar mode. Default: redis:8.10.3, but an upgrade keeps one that may be newer.
  image: ''
  # Lines of redis.conf, after those that turn the AOF on. A change restarts the members.
  config: ''
  # Sets maxmemory to this share of resources.limits.memory, unless it is set otherwise.
  maxmemoryPercent: 0
  # For the container that runs Redis, which in entrypoint mode holds the agent too.
  resources: { requests: { cpu: 100m, memory: 256Mi } }

# For the agent's containers in sidecar mode. A CPU limit can delay its heartbeats.
resources: { requests: { cpu: 50m, memory: 96Mi } }

# A volume for each member, with the AOF on.
persistence:
  enabled: true
  # It can be raised, if the storage class allows that.
  size: 8Gi
  # Default: the cluster's.
  storageClass: ''

# Where backups go, and when. They outlive the group.
backup:
  # s3://bucket/prefix. Groups of one name need different prefixes.
  url: ''
  # Address of an S3-compatible server.
  endpoint: ''
  # When to take snapshots: cron in UTC, or off. Default: 0 * * * *.
  schedule: ''
  # How many snapshots to keep at most. Default: 48.
  keep: 0
  # Older snapshots are deleted, but never the newest. Default: 30d.
  maxAge: ''
  # Also back up every write. It needs Redis 7 or later with appendonly yes. Default: false.
  continuous: false
  # How often continuous backup uploads. Longer makes fewer requests, and puts more writes at risk. Default: 500ms.
  interval: ''
  # How far back continuous backup reaches. Default: 1d.
  window: ''
  # Its keys become variables, such as AWS_ACCESS_KEY_ID.
  existingSecret: ''
  # In place of a url: a claim that all members can mount at once.
  existingClaim: ''

# Commands that the agent runs in its container, at points in a member's life.
hooks: {}

# The default user's password, and more users.
auth:
  # Without a password, whoever reaches a port can do anything.
  enabled: true
  # Without it, a password is generated once and kept in the Secret named after the group.
  existingSecret: ''
  existingSecretKey: password
  # ACL users, as NAME: { rules }. A password is the key NAME of your Secret <name>-users, or the user's
  # existingSecretKey of its existingSecret, or its passwordFile.
  users: {}
  # In place of a generated one, or of existingSecret.
  password: ''

# Naming a Secret turns TLS on.
tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes.
  existingSecret: ''
  # Mutual TLS: clients must show a certificate too.
  authClients: false

# The Service <name>-primary.
service:
  # Default: ClusterIP.
  type: ''
  externalTrafficPolicy: ''
  loadBalancerClass: ''
  loadBalancerSourceRanges: []
  # Default: one that Kubernetes picks.
  nodePort: 0
  annotations: {}
  # What the agents move to a new primary. label needs no more rights than a namespace's admin has.
  routing: endpointSlice

# The Secret <name>-connection, with host, port, password and uri for applications.
connectionSecret:
  enabled: true

# The members' account. Share it with no application.
serviceAccount:
  create: true
  # Default: the group's name.
  name: ''
  # As for a cloud's workload identity.
  annotations: {}

# The agents' Role and its binding.
rbac:
  create: true

# Confines who may reach the members and the proxy.
networkPolicy:
  enabled: false
  # Who may reach Redis, the proxy and the Sentinel port, as NetworkPolicy peers. Default: the namespace.
  clients: [ { podSelector: {} } ]
  # Who may reach the HTTP port and the exporter. A proxy beside an application must be in both lists.
  monitors: []

# The Service <name>-proxy, whose clients need know nothing of failovers.
proxy:
  enabled: false
  # Copies. None runs while the group has no members.
  replicas: 2
  # Answer a write only once it is confirmed.
  durable: true
  # How long a command waits for a primary, or a confirmation. Default: 5 of the group's failure timeouts.
  maxWait: ''
  # Limit on connections to the proxy. Default: 20000.
  maxClients: 0
  # A memory limit should be 384Mi or more, since slow clients may have 256 MiB buffered.
  resources: { requests: { cpu: 100m, memory: 128Mi } }
  service:
    # Default: ClusterIP.
    type: ''
    externalTrafficPolicy: ''
    loadBalancerClass: ''
    loadBalancerSourceRanges: []
    # Default: one that Kubernetes picks.
    nodePort: 0
    annotations: {}
  # These win over the members' extraEnv.
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  # Default: the members'.
  nodeSelector: {}
  # Default: the members'.
  tolerations: []
  # Default: the members'.
  priorityClassName: ''
  # Default: copies keep to the members' nodeAffinity, and prefer different nodes and zones.
  affinity: {}
  # Default: a rollout spreads its copies over nodes.
  topologySpreadConstraints: []

# The agents and the proxy serve their own metrics in any case.
metrics:
  # Adds redis_exporter to each member, for Redis's own metrics.
  enabled: false
  image: oliver006/redis_exporter:v1.88.0
  resources: { requests: { cpu: 10m, memory: 32Mi } }
  # The exporter's own settings, such as REDIS_EXPORTER_CHECK_KEYS.
  extraEnv: []
  # Has the Prometheus Operator scrape the agents, the proxy and the exporter.
  serviceMonitor:
    enabled: false
    # By which your Prometheus selects it.
    labels: {}
    interval: 15s
    scrapeTimeout: ''
    relabelings: []
    metricRelabelings: []
  # The runbook's alerts, for this group alone.
  prometheusRule:
    enabled: false
    # By which your Prometheus selects it.
    labels: {}
    # Rules of your own, beside those.
    rules: []
  # The Grafana dashboard as a ConfigMap. One serves all groups.
  dashboard:
    enabled: false
    # By which Grafana's sidecar finds it.
    labels: { grafana_dashboard: '1' }
    annotations: {}

# In place of metrics.serviceMonitor.
podMonitor:
  enabled: false
  # By which your Prometheus selects it.
  labels: {}
  interval: 15s
  scrapeTimeout: ''
  relabelings: []
  metricRelabelings: []

# For all images.
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# What many charts read under these names.
global:
  # Takes the place of the registry in every image.
  imageRegistry: ''
  # Names, which are added to imagePullSecrets.
  imagePullSecrets: []
  compatibility:
    openshift:
      # Leave user and group ids to OpenShift, and ask for the right that it needs. auto: where it is found.
      adaptSecurityContext: auto

# Added to every object and pod. A change restarts the members.
commonLabels: {}

# Added to every object.
commonAnnotations: {}

# Added to each member's pod.
podLabels: {}

# Added to each member's pod.
podAnnotations: {}

# Variables for the agent, its hooks and the proxy.
extraEnv: []

# More volumes for each pod.
extraVolumes: []

# Mounts for Redis, the agent and the proxy.
extraVolumeMounts: []

# More containers for each member. Redis's files are in the volume `data`.
sidecars: []

# Containers that run before each member's own.
initContainers: []

# Asks whether the agent runs, so a long load or sync is never cut short.
livenessProbe: { periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }

# Asks whether the member is the primary or a replica that is in sync.
readinessProbe: { periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3 }

# Must cover the agent's stopTimeout, the stop hooks, and Redis saving its data.
terminationGracePeriodSeconds: 60

# For each pod. Helm merges a value with this default, and a RedisGroup replaces it as a whole.
podSecurityContext: { runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch, seccompProfile: { type: RuntimeDefault } }

# For each container, likewise. Both defaults meet the restricted Pod Security level.
securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ ALL ] } }

# Lets evictions take one member, and one copy of the proxy, at a time.
podDisruptionBudget:
  enabled: true

# Default: members prefer different nodes and zones.
affinity: {}
topologySpreadConstraints: []
nodeSelector: {}
tolerations: []
priorityClassName: ''
schedulerName: ''
runtimeClassName: ''
hostAliases: []
dnsPolicy: ''
dnsConfig: {}

# The agent's configuration file, such as { failureTimeout: 1s, strict: true }.
settings: {}

# More objects to install. Each is rendered as a template.
extraDeploy: []

# The pod of `helm test`.
tests:
  enabled: true
