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
            - { name: AUTOPILOT_RESTART_FILE, value: /run/redis-autopilot/restart-redis }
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
          # The script loads each of the image's modules once. Redis starts parked, until the group gives it a role.
          args:
            [sh, /data/autopilot/start-redis.sh, redis-server, /data/autopilot/redis.conf, --replicaof, 127.0.0.1, '0']
          securityContext: *restricted
          volumeMounts: &mounts
            - { name: data, mountPath: /data }
            - { name: restart, mountPath: /run/redis-autopilot }
          # It fails only once the agent has asked for a restart of this very run of Redis, because it hangs.
          livenessProbe:
            exec: { command: [sh, -c, '[ ! /run/redis-autopilot/restart-redis -nt /dev/termination-log ]'] }
            periodSeconds: 5
            timeoutSeconds: 60
            failureThreshold: 2
            terminationGracePeriodSeconds: 1
          lifecycle:
            preStop:
              exec: { command: [sh, /data/autopilot/await-handover.sh] }
        - name: autopilot
          image: redis-autopilot:local
          args: [run]
          env: *env
          securityContext: *restricted
          volumeMounts: *mounts
          livenessProbe: { httpGet: { path: /livez, port: 8008 }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: 8008 }, timeoutSeconds: 2, periodSeconds: 2 }
      volumes:
        - { name: restart, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
