import * as z from 'zod';
import { API_GROUP, KINDS } from '../cluster/objects.ts';
import { specSchema } from './spec.ts';
import { statusSchema } from './status.ts';
import { validations } from './validations.ts';

const resourceSchema = z
  .object({
    metadata: z.object({ name: z.string().max(52).optional() }).optional(),
    spec: specSchema.prefault({}).describe('The group as it is to be.'),
    status: statusSchema.optional().describe('The group as the operator last saw it.'),
  })
  .meta({
    description: 'A group of Redis servers that elects one primary, fails over by itself and keeps confirmed writes.',
    ...validations(
      [
        "self.metadata.name.matches('^[a-z]([a-z0-9-]*[a-z0-9])?$')",
        'The name also names Services and pods. Start it with a letter, and use lower-case letters, digits and hyphens.',
      ],
      [
        "!has(self.spec.preferredPrimary) || self.spec.replicas == 0 || (self.spec.preferredPrimary.startsWith(self.metadata.name) && self.spec.preferredPrimary.lastIndexOf('-') == size(self.metadata.name) && int(self.spec.preferredPrimary.find('[0-9]+$')) < self.spec.replicas)",
        "spec.preferredPrimary must be a member: the group's name, a hyphen and a number below spec.replicas.",
      ],
    ),
  });

/**
 * Rewrites a schema as a structural one. Kubernetes takes only a subset of OpenAPI, and has `x-kubernetes-` extensions
 * for the rest.
 */
function makeStructural(node: Record<string, unknown>): void {
  if (node.anyOf) node['x-kubernetes-int-or-string'] = true;
  const isOpen = JSON.stringify(node.additionalProperties) === '{}';
  if (isOpen || !(node.type || node.anyOf)) node['x-kubernetes-preserve-unknown-fields'] = true;
  if (isOpen) delete node.additionalProperties;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  delete node.anyOf;
  delete node.copyTo;
  for (const child of [node.items, node.additionalProperties, ...Object.values(node.properties ?? {})]) {
    if (child) makeStructural(child);
  }
  // Kubernetes validates an object's default before it fills in the defaults of its fields, so `{}` is spelled out.
  if (JSON.stringify(node.default) !== '{}') return;
  const fields = Object.entries<{ default?: unknown }>({ ...(node.properties as object) });
  node.default = Object.fromEntries(fields.map(([name, field]) => [name, field.default]));
}

export function definition(): object {
  const { plural } = KINDS.RedisGroup;
  const openAPIV3Schema = JSON.parse(
    JSON.stringify(z.toJSONSchema(resourceSchema, { target: 'openapi-3.0', io: 'input' })),
  );
  makeStructural(openAPIV3Schema);
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema },
    subresources: {
      status: {},
      scale: {
        specReplicasPath: '.spec.replicas',
        statusReplicasPath: '.status.replicas',
        labelSelectorPath: '.status.selector',
      },
    },
    additionalPrinterColumns: [
      { name: 'Primary', type: 'string', jsonPath: '.status.primary' },
      { name: 'Ready', type: 'integer', jsonPath: '.status.readyReplicas' },
      { name: 'Members', type: 'integer', jsonPath: '.spec.replicas' },
      { name: 'Version', type: 'string', jsonPath: '.status.version' },
      { name: 'Last backup', type: 'date', jsonPath: '.status.lastBackupTime' },
      { name: 'Status', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      { name: 'Message', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 },
    ],
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${API_GROUP}` },
    spec: {
      group: API_GROUP,
      scope: 'Namespaced',
      names: { kind: 'RedisGroup', plural, singular: 'redisgroup' },
      versions: [version],
    },
  };
}
