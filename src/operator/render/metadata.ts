import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';
import {
  INSTANCE_LABEL,
  KINDS,
  MANAGED_BY_LABEL,
  MANAGER,
  type ObjectKind,
  type ObjectManifest,
  type StringMap,
} from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';

export function selectorOf({ name }: DesiredGroup): StringMap {
  return { [GROUP_LABEL]: name };
}

export function labelsOf({ name }: DesiredGroup): StringMap {
  return { 'app.kubernetes.io/name': 'redis-autopilot', [INSTANCE_LABEL]: name, [MANAGED_BY_LABEL]: MANAGER };
}

/** An object that is named after the group, with `suffix` appended. */
export function manifestOf(group: DesiredGroup, kind: ObjectKind, content: object = {}, suffix = ''): ObjectManifest {
  const metadata = { name: group.name + suffix, namespace: group.namespace, labels: labelsOf(group) };
  return { apiVersion: KINDS[kind].apiVersion, kind, metadata, ...content };
}

export function withMetadata(manifest: ObjectManifest, more: Partial<ObjectManifest['metadata']>): ObjectManifest {
  return { ...manifest, metadata: { ...manifest.metadata, ...more } };
}
