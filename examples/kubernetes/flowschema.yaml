# Gives the agents a share of the API server of their own, so that a busy neighbour cannot slow a failover.
# By default they share the level workload-low with every other service account. A cluster's administrator applies this.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: { name: redis-autopilot }
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 10
    limitResponse:
      type: Queue
      queuing: { queues: 16, handSize: 4, queueLengthLimit: 50 }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: { name: redis-autopilot }
spec:
  priorityLevelConfiguration: { name: redis-autopilot }
  # The lower number wins. The schema service-accounts has 9000.
  matchingPrecedence: 1000
  distinguisherMethod: { type: ByUser }
  rules:
    - subjects:
        # One entry for each group: the serviceAccountName of its pods.
        - { kind: ServiceAccount, serviceAccount: { namespace: default, name: redis } }
      resourceRules:
        - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: ['*'], namespaces: ['*'] }
        - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: ['*'], namespaces: ['*'] }
        - { apiGroups: [''], resources: [services, pods], verbs: ['*'], namespaces: ['*'] }
