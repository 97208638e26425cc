/** A group's objects. test/operator/parity.test.ts checks that they match the chart's. */
import type { ObjectManifest } from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { filesOf } from './files.ts';
import { guardsOf } from './guards.ts';
import { manifestOf, selectorOf } from './metadata.ts';
import { metricsPortsOf } from './pod-parts.ts';
import { podTemplateOf } from './pod.ts';
import { rbacObjectsOf } from './rbac.ts';
import { memberServicesOf } from './services.ts';

/** The members' objects, except the StatefulSet, which is applied after these because its pods need them. */
export function supportingObjectsOf(group: DesiredGroup): ObjectManifest[] {
  return [
    ...rbacObjectsOf(group),
    manifestOf(group, 'ConfigMap', { data: filesOf(group) }),
    ...memberServicesOf(group),
    ...guardsOf(group, selectorOf(group), { clients: ['redis', 'sentinel'], monitors: metricsPortsOf(group.spec) }),
  ];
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
