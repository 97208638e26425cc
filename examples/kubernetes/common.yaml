# What both StatefulSets need: the agents' permissions and the Services.
apiVersion: v1
kind: ServiceAccount
metadata: { name: redis }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: redis }
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [redis], verbs: [get, list, watch, patch] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create] }
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [redis-primary]
    verbs: [get, patch, delete]
  - { apiGroups: [''], resources: [services], resourceNames: [redis-primary], verbs: [get] }
  - { apiGroups: [''], resources: [pods], verbs: [get, patch] }
  - { apiGroups: [''], resources: [events], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: redis }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: redis }
subjects: [{ kind: ServiceAccount, name: redis }]
---
# No selector: the agents keep its one EndpointSlice, so it never leads to two pods.
apiVersion: v1
kind: Service
metadata: { name: redis-primary }
spec:
  ports: [{ name: redis, port: 6379, appProtocol: tcp }]
---
apiVersion: v1
kind: Service
metadata: { name: redis-replicas }
spec:
  selector: { redis-autopilot/group: redis, redis-autopilot/readable: 'true' }
  ports: [{ name: redis, port: 6379, appProtocol: tcp }]
---
# Founders ask each other through this one, before any of them is ready.
apiVersion: v1
kind: Service
metadata: { name: redis-members }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { redis-autopilot/group: redis }
  # A service mesh goes by these for the traffic between members, which must pass as plain TCP.
  ports:
    - { name: redis, port: 6379, appProtocol: tcp }
    - { name: http, port: 8008, appProtocol: tcp }
    - { name: sentinel, port: 26379, appProtocol: tcp }
