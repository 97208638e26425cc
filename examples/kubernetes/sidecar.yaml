# The agent beside the unmodified Redis image.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: redis }
spec:
  replicas: 3
  serviceName: redis-members
  # No member is ready until the founders have met, so none may wait for another.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { redis-autopilot/group: redis }
  template:
    metadata:
      labels: { redis-autopilot/group: redis }
      annotations: { kubectl.kubernetes.io/default-container: autopilot }
    spec:
      serviceAccountName: redis
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # Writes the configuration that Redis starts with. Your own Redis options go here.
        - name: prestart
          image: redis-autopilot:local
          args: [prestart, --, redis-server, --appendonly, 'yes']
          env: &env
            - { name: AUTOPILOT_GROUP, value: redis }
            - { name: AUTOPILOT_PEERS, value: redis-members }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: AUTOPILOT_SENTINEL_DOMAIN, value: redis-members.$(POD_NAMESPACE).svc }
            - { name: AUTOPILOT_BOOTSTRAP_EXPECT, value: '3' }
            - name: AUTOPILOT_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: AUTOPILOT_ADVERTISE
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: AUTOPILOT_REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: redis, key: password } }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: data, mountPath: /data }]
      containers:
        - name: redis
          image: redis:8.10.3
          # Redis starts parked, and takes no writes until the group gives it a role.
          args: [redis-server, /data/autopilot/redis.conf, --replicaof, 127.0.0.1, '0']
          securityContext: *restricted
          volumeMounts: [{ name: data, mountPath: /data }]
          lifecycle:
            preStop:
              exec: { command: [sh, /data/autopilot/await-handover.sh] }
        - name: autopilot
          image: redis-autopilot:local
          args: [run]
          env: *env
          securityContext: *restricted
          volumeMounts: [{ name: data, mountPath: /data }]
          livenessProbe: { httpGet: { path: /livez, port: 8008 }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: 8008 }, timeoutSeconds: 2, periodSeconds: 2 }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
