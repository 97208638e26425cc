# A stand-in for OpenShift, in the namespaces that have the label openshift=true.
# The API by which the chart recognizes it:
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: securitycontextconstraints.security.openshift.io }
spec:
  group: security.openshift.io
  scope: Cluster
  names: { kind: SecurityContextConstraints, plural: securitycontextconstraints }
  versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
---
# Its plugin network.openshift.io/RestrictedEndpointsAdmission, with the lab's addresses as the pods' network.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: restricted-endpoints }
spec:
  matchConstraints:
    namespaceSelector: { matchLabels: { openshift: 'true' } }
    resourceRules:
      - { apiGroups: [discovery.k8s.io], apiVersions: [v1], resources: [endpointslices], operations: [CREATE, UPDATE] }
  variables:
    - name: restricted
      expression: >-
        !has(object.endpoints) || object.endpoints == null ? [] :
        object.endpoints.map(e, e.addresses[0]).filter(address, cidr('198.18.0.0/15').containsIP(address))
  validations:
    - expression: >-
        size(variables.restricted) == 0
        || (oldObject != null && oldObject.endpoints == object.endpoints && oldObject.ports == object.ports)
        || authorizer.group('discovery.k8s.io').resource('endpointslices').subresource('restricted')
        .namespace(request.namespace).name(request.name).check('create').allowed()
      messageExpression: "'endpoint address ' + string(variables.restricted[0]) + ' is not allowed'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: restricted-endpoints }
spec: { policyName: restricted-endpoints, validationActions: [Deny] }
---
# The id rules of its SecurityContextConstraints restricted-v2: an id that a pod names must be of the namespace's range.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: restricted-v2 }
spec:
  matchConstraints:
    namespaceSelector: { matchLabels: { openshift: 'true' } }
    resourceRules: [{ apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE] }]
  variables:
    - name: users
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]))
        .map(c, c.?securityContext.?runAsUser.orValue(object.spec.?securityContext.?runAsUser.orValue(1000650000)))
  validations:
    - expression: variables.users.all(id, id >= 1000650000 && id <= 1000659999)
      message: 'runAsUser must be in the ranges: [1000650000, 1000659999]'
      reason: Forbidden
    - expression: object.spec.?securityContext.?fsGroup.orValue(1000650000) == 1000650000
      message: fsGroup is not an allowed group
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: restricted-v2 }
spec: { policyName: restricted-v2, validationActions: [Deny] }
