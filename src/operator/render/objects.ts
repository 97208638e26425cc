/** A group's objects. test/operator/parity.test.ts checks that they match the chart's. */
import type { V1PolicyRule } from '@kubernetes/client-node';
import type { ObjectManifest } from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { filesOf } from './files.ts';
import { guardsOf } from './guards.ts';
import { manifestOf, selectorOf, withMetadata } from './metadata.ts';
import { nonEmpty, PORTS, type PortName } from './pod-parts.ts';
import { podTemplateOf } from './pod.ts';

const RBAC = 'rbac.authorization.k8s.io';

/** The members' objects, except the StatefulSet, which is applied after these because its pods need them. */
export function supportingObjectsOf(group: DesiredGroup): ObjectManifest[] {
  const { name, namespace, spec } = group;
  return [
    accountOf(group),
    manifestOf(group, 'Role', { rules: agentRules(name) }),
    manifestOf(group, 'RoleBinding', {
      roleRef: { apiGroup: RBAC, kind: 'Role', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    }),
    manifestOf(group, 'ConfigMap', { data: filesOf(spec) }),
    ...servicesOf(group),
    ...guardsOf(group, selectorOf(group), ['redis', 'sentinel']),
  ];
}

export function accountOf(group: DesiredGroup): ObjectManifest {
  const annotations = nonEmpty(group.spec.serviceAccount?.annotations);
  return withMetadata(manifestOf(group, 'ServiceAccount'), { annotations });
}

/** `replicas` and `storage` may differ from the spec: members leave one by one, and a claim template cannot change. */
export function statefulSetOf(group: DesiredGroup, replicas: number, storage: string): ObjectManifest {
  const { enabled, storageClass: storageClassName } = group.spec.persistence;
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } }, storageClassName };
  return manifestOf(group, 'StatefulSet', {
    spec: {
      replicas,
      serviceName: `${group.name}-members`,
      // Pods start together, since no member is ready until enough of them have founded the group.
      podManagementPolicy: 'Parallel',
      // The operator restarts the pods itself. Kubernetes would go by their numbers, and does not know the primary.
      updateStrategy: { type: 'OnDelete' },
      selector: { matchLabels: selectorOf(group) },
      template: podTemplateOf(group),
      volumeClaimTemplates: enabled ? [{ metadata: { name: 'data' }, spec: claim }] : undefined,
    },
  });
}

export function rule(apiGroup: string, resource: string, verbs: string[], name?: string): V1PolicyRule {
  return { apiGroups: [apiGroup], resources: [resource], resourceNames: name ? [name] : undefined, verbs };
}

/** Kubernetes cannot confine `create` to a name. */
export function agentRules(group: string): V1PolicyRule[] {
  return [
    rule('coordination.k8s.io', 'leases', ['create']),
    rule('coordination.k8s.io', 'leases', ['get', 'list', 'watch', 'patch'], group),
    rule('discovery.k8s.io', 'endpointslices', ['create']),
    rule('discovery.k8s.io', 'endpointslices', ['get', 'patch', 'delete'], `${group}-primary`),
    rule('', 'services', ['get'], `${group}-primary`),
    rule('', 'pods', ['get', 'patch']),
    rule('', 'events', ['create']),
  ];
}

function servicesOf(group: DesiredGroup): ObjectManifest[] {
  const selector = selectorOf(group);
  const service = (suffix: string, names: PortName[], spec: object): ObjectManifest =>
    manifestOf(
      group,
      'Service',
      { spec: { ...spec, ports: names.map((name) => ({ name, port: PORTS[name] })) } },
      suffix,
    );
  return [
    // This Service has no selector. The agents write its one EndpointSlice, so it never leads to two pods.
    service('-primary', ['redis'], {}),
    service('-replicas', ['redis'], { selector: { ...selector, 'redis-autopilot/readable': 'true' } }),
    service('-sentinel', ['sentinel'], { selector }),
    service('-members', ['redis', 'http', 'sentinel'], { selector, clusterIP: 'None', publishNotReadyAddresses: true }),
  ];
}
