import { appliedFieldsOf, type LiveData, type ManagedFields, type ObjectManifest } from './objects.ts';
import { APPLIED_ANNOTATION, appliedChecksumOf } from './writes.ts';

/**
 * Compares an object with its manifest. Values are not compared, since the API server and its webhooks default and
 * rewrite them. Whoever changes or removes a field takes it over from its field manager, so an object has drifted if
 * the operator no longer manages every field that it applied.
 */
export function driftOf(
  manifest: ObjectManifest & Pick<LiveData, 'data'>,
  live: LiveData | undefined,
): 'missing' | 'outdated' | 'drifted' | 'current' {
  if (!live) return 'missing';
  if (live.metadata.annotations?.[APPLIED_ANNOTATION] !== appliedChecksumOf(manifest)) return 'outdated';
  // The checksum does not cover a Secret's data.
  const secrets = manifest.kind === 'Secret' ? Object.entries(manifest.data ?? {}) : [];
  if (secrets.some(([key, value]) => live.data?.[key] !== value)) return 'outdated';
  // The API version, kind, name and namespace are never managed fields.
  const unnamed = { apiVersion: undefined, kind: undefined };
  const managed = {
    ...manifest,
    ...unnamed,
    metadata: { ...manifest.metadata, name: undefined, namespace: undefined },
  };
  return covers(appliedFieldsOf(live), managed) ? 'current' : 'drifted';
}

function covers(fields: ManagedFields | undefined, value: unknown): boolean {
  if (!fields) return false;
  const steps = Object.keys(fields);
  // A field with no entries below it is managed as a whole.
  if (steps.length === 0 || typeof value !== 'object' || value === null) return true;
  if (Array.isArray(value))
    return value.every((item) => steps.some((step) => identifies(step, item) && covers(fields[step], item)));
  return Object.entries(value).every(([name, part]) => part === undefined || covers(fields[`f:${name}`], part));
}

function identifies(step: string, item: Readonly<Record<string, unknown>>): boolean {
  if (step.startsWith('v:')) return JSON.parse(step.slice(2)) === item;
  if (!step.startsWith('k:')) return false;
  // The server may have filled in part of an item's key, such as a port's protocol.
  return Object.entries(JSON.parse(step.slice(2)) as object).every(([name, part]) => (item[name] ?? part) === part);
}
