/** The members' account and its rights. */
import type { V1PolicyRule } from '@kubernetes/client-node';
import { primaryServiceName } from '../../adapters/kubernetes/primary-service.ts';
import type { ObjectManifest } from '../cluster/objects.ts';
import { accountNameOf, type DesiredGroup, type RedisGroupSpec } from '../resource/spec.ts';
import { manifestOf, withMetadata } from './metadata.ts';
import { isForOpenShift, present } from './pod-parts.ts';

const SLICES = 'discovery.k8s.io';

export function rule(apiGroup: string, resource: string, verbs: string[], name?: string): V1PolicyRule {
  return { apiGroups: [apiGroup], resources: [resource], resourceNames: name ? [name] : undefined, verbs };
}

/**
 * Kubernetes cannot confine `create` to a name. With routing by label, the agents only remove the slice that they kept
 * before.
 */
export function agentRules(
  group: string,
  routing: RedisGroupSpec['service']['routing'] = 'endpointSlice',
  onOpenShift = false,
): V1PolicyRule[] {
  const primary = primaryServiceName(group);
  const keepsSlice = routing === 'endpointSlice';
  return present(
    rule('coordination.k8s.io', 'leases', ['create']),
    rule('coordination.k8s.io', 'leases', ['get', 'list', 'watch', 'patch'], group),
    keepsSlice && rule(SLICES, 'endpointslices', ['create']),
    rule(SLICES, 'endpointslices', keepsSlice ? ['get', 'patch', 'delete'] : ['get', 'delete'], primary),
    keepsSlice && onOpenShift && rule(SLICES, 'endpointslices/restricted', ['create'], primary),
    rule('', 'services', ['get'], primary),
    rule('', 'pods', ['get', 'patch']),
    rule('', 'events', ['create']),
  );
}

export function accountOf(group: DesiredGroup): ObjectManifest {
  const { annotations } = group.spec.serviceAccount;
  return withMetadata(manifestOf(group, 'ServiceAccount'), { name: accountNameOf(group), annotations });
}

/** Those that the spec asks for. */
export function rbacObjectsOf(group: DesiredGroup): ObjectManifest[] {
  const { name, namespace, spec, accountsInUse = [] } = group;
  const accounts = new Set([accountNameOf(group), ...accountsInUse]);
  const routing = group.isSliceInUse ? 'endpointSlice' : spec.service.routing;
  const binding = {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
    subjects: [...accounts].map((account) => ({ kind: 'ServiceAccount', name: account, namespace })),
  };
  return present(
    spec.serviceAccount.create && accountOf(group),
    spec.rbac.create && manifestOf(group, 'Role', { rules: agentRules(name, routing, isForOpenShift(group)) }),
    spec.rbac.create && manifestOf(group, 'RoleBinding', binding),
  );
}
