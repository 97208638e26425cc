import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';
import {
  INSTANCE_LABEL,
  KINDS,
  MANAGED_BY_LABEL,
  MANAGER,
  type Kind,
  type Manifest,
  type Texts,
} from '../cluster/objects.ts';
import type { Declared } from '../resource/spec.ts';

export function selectorOf({ name }: Declared): Texts {
  return { [GROUP_LABEL]: name };
}

export function labelsOf({ name }: Declared): Texts {
  return { 'app.kubernetes.io/name': 'redis-autopilot', [INSTANCE_LABEL]: name, [MANAGED_BY_LABEL]: MANAGER };
}

/** An object that is named after the group, with `suffix` appended. */
export function manifestOf(group: Declared, kind: Kind, content: object = {}, suffix = ''): Manifest {
  const metadata = { name: group.name + suffix, namespace: group.namespace, labels: labelsOf(group) };
  return { apiVersion: KINDS[kind].apiVersion, kind, metadata, ...content };
}

export function withMetadata(manifest: Manifest, more: Partial<Manifest['metadata']>): Manifest {
  return { ...manifest, metadata: { ...manifest.metadata, ...more } };
}
