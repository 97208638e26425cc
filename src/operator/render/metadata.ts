import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';
import {
  INSTANCE_LABEL,
  KINDS,
  MANAGED_BY_LABEL,
  MANAGER,
  PROXY_LABEL,
  type ObjectKind,
  type ObjectManifest,
  type StringMap,
} from '../cluster/objects.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { nonEmpty } from './pod-parts.ts';

export function selectorOf({ name }: DesiredGroup): StringMap {
  return { [GROUP_LABEL]: name };
}

export function proxySelectorOf({ name }: DesiredGroup): StringMap {
  return { [PROXY_LABEL]: name };
}

/** The members and the proxy both have this label. */
export function partOf({ name }: DesiredGroup): StringMap {
  return { 'redis-autopilot/part-of': name };
}

export function labelsOf({ name }: DesiredGroup): StringMap {
  return { 'app.kubernetes.io/name': 'redis-autopilot', [INSTANCE_LABEL]: name, [MANAGED_BY_LABEL]: MANAGER };
}

export function podLabelsOf(group: DesiredGroup, given: StringMap | undefined, selector: StringMap): StringMap {
  return { ...group.spec.commonLabels, ...given, ...selector, ...partOf(group), ...labelsOf(group) };
}

/** An object that is named after the group, with `suffix` appended. */
export function manifestOf(group: DesiredGroup, kind: ObjectKind, content: object = {}, suffix = ''): ObjectManifest {
  const { name, namespace, spec } = group;
  const metadata = {
    name: name + suffix,
    namespace,
    labels: { ...spec.commonLabels, ...labelsOf(group) },
    annotations: nonEmpty(spec.commonAnnotations),
  };
  return { apiVersion: KINDS[kind].apiVersion, kind, metadata, ...content };
}

/** Labels and annotations are added to those that the manifest has. */
export function withMetadata(manifest: ObjectManifest, more: Partial<ObjectManifest['metadata']>): ObjectManifest {
  const { metadata } = manifest;
  const labels = { ...metadata.labels, ...more.labels };
  const annotations = nonEmpty({ ...metadata.annotations, ...more.annotations });
  return { ...manifest, metadata: { ...metadata, ...more, labels, annotations } };
}
