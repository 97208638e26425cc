apiVersion: redis-autopilot.io/v1
kind: RedisGroup
metadata:
  name: cache
spec:
  replicas: 3
  persistence: { size: 8Gi }
  redis:
    image: redis:8.10.3
    settings: { maxmemory: 200mb }
