/**
 * Every write succeeds only if the object is as it was read, or is still absent. So several copies of the operator need
 * no lock.
 */
import { createHash } from 'node:crypto';
import { type ObjectKind, type LiveObject, type ObjectManifest } from './objects.ts';

/** Holds the checksum of the manifest that was last applied. */
export const APPLIED_ANNOTATION = 'redis-autopilot/applied';

/** No object has this version, so an apply that names it can only create. */
const ABSENT = { resourceVersion: '1' };

export interface GroupEvent {
  readonly reason: string;
  readonly message: string;
  readonly isWarning?: boolean;
}

export interface ObjectWrite {
  readonly verb: 'create' | 'apply' | 'patch' | 'delete';
  readonly kind: ObjectKind;
  readonly namespace: string;
  readonly name: string;
  readonly subresource?: 'status';
  readonly body: object;
  /** Recorded as a Kubernetes Event once the write has succeeded. */
  readonly event?: GroupEvent | undefined;
  /** Earlier writes of the same pass. If one of them fails, this one is left out. No other failure holds it up. */
  readonly needs?: readonly ObjectWrite[];
}

export function checksumOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/** Of a Secret's data only the keys count, since a weak password could be guessed from a checksum. */
export function appliedChecksumOf(manifest: ObjectManifest & { readonly data?: object }): string {
  return checksumOf(manifest.kind === 'Secret' ? { ...manifest, data: Object.keys(manifest.data ?? {}) } : manifest);
}

function preconditionsOf({ metadata: { uid, resourceVersion } }: LiveObject): object {
  return { uid, resourceVersion };
}

function write(
  verb: ObjectWrite['verb'],
  { kind, metadata }: ObjectManifest,
  body: object,
  event?: GroupEvent,
): ObjectWrite {
  return { verb, kind, namespace: metadata.namespace, name: metadata.name, body, event };
}

export function create(manifest: ObjectManifest, event?: GroupEvent): ObjectWrite {
  return write('create', manifest, manifest, event);
}

type MergePatch = Partial<Record<'metadata' | 'spec' | 'status' | 'data', object>>;

export function patch(live: LiveObject, change: MergePatch, event?: GroupEvent): ObjectWrite {
  return write('patch', live, { ...change, metadata: { ...change.metadata, ...preconditionsOf(live) } }, event);
}

export function remove(live: LiveObject, event?: GroupEvent): ObjectWrite {
  return write('delete', live, { preconditions: preconditionsOf(live) }, event);
}

/** This is no apply, which would be refused as a whole for one field that an earlier release's definition lacks. */
export function replaceStatus(live: LiveObject & { readonly status?: object }, status: object): ObjectWrite {
  const cleared = Object.fromEntries(Object.keys(live.status ?? {}).map((field) => [field, null]));
  return { ...patch(live, { status: { ...cleared, ...status } }), subresource: 'status' };
}

export function apply(manifest: ObjectManifest, live: LiveObject | undefined, event?: GroupEvent): ObjectWrite {
  const annotations = { ...manifest.metadata.annotations, [APPLIED_ANNOTATION]: appliedChecksumOf(manifest) };
  const metadata = { ...manifest.metadata, annotations, ...(live ? preconditionsOf(live) : ABSENT) };
  return write('apply', manifest, { ...manifest, metadata }, event);
}
