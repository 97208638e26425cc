import * as z from 'zod';
import { UserError } from '../../../base/errors.ts';
import type { GroupRecord, StoredRecord } from '../../../core/model/record.ts';
import { parseRecord, serializeRecord } from '../../formats/record.ts';

const RECORD_ANNOTATION = 'redis-autopilot/record';

export const leaseSchema = z.object({
  metadata: z.object({
    uid: z.string(),
    resourceVersion: z.string(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
});

export type KubernetesLease = z.infer<typeof leaseSchema>;

/** A version holds both preconditions of a write, so even a client that never read the Lease can write with it. */
export function versionOf({ metadata }: KubernetesLease): string {
  return `${metadata.resourceVersion}/${metadata.uid}`;
}

/** Gives null for a malformed version. An empty or zero resourceVersion would make the write unconditional. */
export function preconditionsOf(version: string): { resourceVersion: string; uid: string } | null {
  const [, resourceVersion, uid] = /^([1-9]\d*)\/(.+)$/.exec(version) ?? [];
  return resourceVersion && uid ? { resourceVersion, uid } : null;
}

export function storedRecordOf(lease: KubernetesLease | undefined, where: string): StoredRecord {
  if (lease === undefined) return { record: null, version: null };
  const text = lease.metadata.annotations?.[RECORD_ANNOTATION];
  if (text === undefined) {
    throw new UserError(
      `Something else made ${where}: it has no ${RECORD_ANNOTATION} annotation.`,
      'Give the group another name with AUTOPILOT_GROUP, or delete that Lease if nothing uses it.',
    );
  }
  return { record: parseRecord(text, where), version: versionOf(lease) };
}

/** The fields that a write sets. The spec is for people who run `kubectl get lease`; agents never read it. */
export function leaseOf(record: GroupRecord, metadata: object): object {
  return {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { ...metadata, annotations: { [RECORD_ANNOTATION]: serializeRecord(record) } },
    spec: {
      holderIdentity: record.state === 'serving' ? record.primary.name : null,
      leaseTransitions: record.epoch,
      // The API refuses a time without microseconds.
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    },
  };
}
