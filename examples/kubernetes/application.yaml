# An application with the proxy as its sidecar, for a group named redis. It needs Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata: { name: counter }
spec:
  replicas: 1
  selector:
    matchLabels: { app: counter }
  template:
    metadata:
      labels: { app: counter }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: proxy
          # This makes it a sidecar, which starts before the application and stops after it.
          restartPolicy: Always
          image: redis-autopilot:local
          args: [proxy]
          env:
            - { name: AUTOPILOT_GROUP, value: redis }
            - { name: AUTOPILOT_PEERS, value: redis-members }
            - { name: AUTOPILOT_REDIS_PASSWORD_FILE, value: /auth/password }
          resources:
            requests: { cpu: 50m, memory: 96Mi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: auth, mountPath: /auth, readOnly: true }]
          # The application starts once the proxy has reached a primary. With /livez it would not wait for the group.
          startupProbe: { httpGet: { path: /readyz, port: 8008 }, periodSeconds: 1, failureThreshold: 300 }
          livenessProbe: { httpGet: { path: /livez, port: 8008 }, timeoutSeconds: 5, failureThreshold: 6 }
      containers:
        # Yours goes here. This one counts at 127.0.0.1:6379, and writes once more as it stops.
        - name: application
          image: redis:8.10.3
          command:
            - sh
            - -c
            - |
              trap 'sleep 1; redis-cli INCR stops; exit' TERM
              while true; do redis-cli INCR count; sleep 0.5; done
          env:
            - name: REDISCLI_AUTH
              valueFrom: { secretKeyRef: { name: redis, key: password } }
          securityContext: *restricted
      volumes:
        - name: auth
          secret: { secretName: redis }
