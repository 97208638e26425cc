# The group, its StatefulSet and its Services are named after the release.

# The image that you built from docker/Dockerfile, as a full reference.
image: redis-autopilot:local
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Members, the primary included. Changing this restarts none of them.
replicas: 3

# sidecar: the agent runs beside redis.image. entrypoint: one container, in which the agent starts its image's Redis.
mode: sidecar

auth:
  # With neither of these, a password is generated once and kept in the Secret named after the release.
  password: ''
  existingSecret: ''
  existingSecretKey: password

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager makes. Naming one turns TLS on.
  existingSecret: ''
  # Mutual TLS: clients must show a certificate too.
  authClients: false

# docs/backup.md. What is empty or 0 here has the agent's default.
backup:
  # s3://bucket/prefix turns backups on. Releases of one name need different prefixes.
  url: ''
  endpoint: ''
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  existingSecret: ''
  # In place of a url: a claim that all members can mount at once.
  existingClaim: ''
  schedule: ''
  keep: 0
  maxAge: ''
  continuous: false
  window: ''

redis:
  # Used in sidecar mode only.
  image: redis:8
  # Lines of redis.conf. They come after the chart's own, which turn the AOF on if there is persistence.
  config: ''
  # For the container that runs Redis, which in entrypoint mode holds the agent too.
  resources:
    requests: { cpu: 100m, memory: 256Mi }

# For the agent's containers in sidecar mode. A CPU limit can delay its heartbeats.
resources:
  requests: { cpu: 50m, memory: 96Mi }

# Kubernetes does not let an upgrade change these.
persistence:
  enabled: true
  size: 8Gi
  # Empty for the cluster's default.
  storageClass: ''

# The agent's configuration file (docs/settings.md), such as { failureTimeout: 1s, strict: true }.
settings: {}
# docs/hooks.md. Hooks run in the agent's container.
hooks: {}

# docs/proxy.md. The Service <release>-proxy, whose clients need know nothing of failovers.
proxy:
  enabled: false
  # Copies. None runs while the group has no members.
  replicas: 2
  # Answer a write only once it is confirmed.
  durable: true
  # Empty or 0 for the defaults of proxyMaxWait and proxyMaxClients in docs/settings.md.
  maxWait: ''
  maxClients: 0
  # A memory limit should be 384Mi or more, since slow clients may have 256 MiB buffered.
  resources:
    requests: { cpu: 100m, memory: 128Mi }
  service:
    type: ClusterIP
    annotations: {}
  # These win over the members' extraEnv.
  extraEnv: []
  podLabels: {}
  podAnnotations: {}
  # When empty, these three are the members'.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ''
  # When empty, copies keep to the members' nodeAffinity, and prefer different nodes and different zones.
  affinity: {}
  topologySpreadConstraints: []

# For the agent's containers, and the proxy's, which may need the group's secret from here.
extraEnv: []
extraVolumes: []
# For every container.
extraVolumeMounts: []

# Both ask the agent. Liveness does not depend on Redis, so a long load or sync is never cut short.
livenessProbe: { periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6 }
readinessProbe: { periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 3 }
# Must cover the agent's stopTimeout (20s), the stop hooks, and Redis saving its data.
terminationGracePeriodSeconds: 60

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
# When empty, members prefer different nodes and different zones.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ''

# These meet the restricted Pod Security level. Where the cluster assigns ids, set the three 999s to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 999
  runAsGroup: 999
  fsGroup: 999
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

serviceAccount:
  annotations: {}

# Lets evictions take one member, and one copy of the proxy, at a time.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # Who may reach Redis, the proxy and the Sentinel port, as NetworkPolicy peers. The default is the release's namespace.
  clients:
    - podSelector: {}
  # Who may reach the HTTP port, besides the group's own pods. A proxy beside an application must be in both lists.
  monitors: []

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}
