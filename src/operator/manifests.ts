/** The operator's installation. It includes no Namespace, so that `kubectl delete` of it cannot delete one. */
import type { V1PolicyRule } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { KINDS, MANAGER, OWNED_KINDS, WATCHED_KINDS, type ObjectKind } from './cluster/objects.ts';
import type { OperatorFlags } from './options.ts';
import { agentRules, rule } from './render/rbac.ts';
import { definition } from './resource/definition.ts';
import { specSchema } from './resource/spec.ts';

const RBAC = 'rbac.authorization.k8s.io';
const HEALTH_PORT = 8008;
const LABELS = { 'app.kubernetes.io/name': 'redis-autopilot', 'app.kubernetes.io/component': 'operator' };

function rulesOfOperator(): V1PolicyRule[] {
  const on = (kinds: readonly ObjectKind[], verbs: string[], subresource = ''): V1PolicyRule[] =>
    kinds.map((kind) => rule(KINDS[kind].apiVersion.replace(/\/?v1$/, ''), KINDS[kind].plural + subresource, verbs));
  const needs = [
    ...on(WATCHED_KINDS, ['get', 'list', 'watch']),
    ...on(OWNED_KINDS, ['create', 'patch']),
    // On OpenShift, only whoever may delete an object may change its owners, which is all that is done to the last two.
    ...on([...OWNED_KINDS, 'Secret', 'PersistentVolumeClaim', 'Lease'], ['delete']),
    ...on(['RedisGroup', 'PersistentVolumeClaim', 'Lease'], ['patch']),
    ...on(['RedisGroup'], ['patch'], '/status'),
    ...on(['Pod'], ['create', 'delete']),
    ...on(['Secret'], ['get', 'create', 'patch']),
    ...on(['Event'], ['create']),
    // The operator needs the agents' rights too, since Kubernetes lets nobody grant a right that they lack.
    ...agentRules('', 'endpointSlice', true),
  ];
  const merged = new Map<string, V1PolicyRule>();
  for (const { apiGroups, resources, verbs } of needs) {
    const earlier = merged.get(String(resources))?.verbs ?? [];
    merged.set(String(resources), { apiGroups, resources, verbs: [...new Set([...earlier, ...verbs])] });
  }
  return [...merged.values()];
}

function deploymentOf({ image, allNamespaces }: OperatorFlags): object {
  const { securityContext } = specSchema.parse({});
  const probe = (path: string, periodSeconds: number): object => ({
    httpGet: { path, port: HEALTH_PORT },
    periodSeconds,
    timeoutSeconds: 5,
    failureThreshold: 6,
  });
  const container = {
    name: 'operator',
    image,
    imagePullPolicy: 'IfNotPresent',
    args: [
      'operator',
      'run',
      `--image=${image}`,
      `--health-port=${HEALTH_PORT}`,
      ...(allNamespaces ? ['--all-namespaces'] : []),
    ],
    securityContext,
    resources: { requests: { cpu: '50m', memory: '128Mi' } },
    livenessProbe: probe('/livez', 10),
    readinessProbe: probe('/readyz', 2),
  };
  const spec = {
    serviceAccountName: MANAGER,
    enableServiceLinks: false,
    // The user is the image's, or the one that OpenShift assigns.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [container],
  };
  return { replicas: 1, selector: { matchLabels: LABELS }, template: { metadata: { labels: LABELS }, spec } };
}

export function manifests(flags: OperatorFlags): string {
  // A ClusterRoleBinding must name its account's namespace. For a RoleBinding, kubectl may choose the namespace.
  const namespace = flags.namespace ?? (flags.allNamespaces ? 'default' : undefined);
  const metadata = { name: MANAGER, namespace, labels: LABELS };
  const role = flags.allNamespaces ? 'ClusterRole' : 'Role';
  const rbac = {
    apiVersion: `${RBAC}/v1`,
    kind: role,
    metadata: flags.allNamespaces ? { ...metadata, namespace: undefined } : metadata,
  };
  const objects = [
    definition(),
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { ...rbac, rules: rulesOfOperator() },
    {
      ...rbac,
      kind: `${role}Binding`,
      roleRef: { apiGroup: RBAC, kind: role, name: MANAGER },
      subjects: [{ kind: 'ServiceAccount', name: MANAGER, namespace }],
    },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: deploymentOf(flags) },
  ];
  // Kubernetes reads YAML 1.1, in which a namespace called "no" would be false.
  return objects
    .map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }))
    .join('---\n');
}
