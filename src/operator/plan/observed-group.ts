/** One group's objects, sorted by kind, with its record and its members. */
import { primaryServiceName } from '../../adapters/kubernetes/primary-service.ts';
import { leaseOf, storedRecordOf } from '../../adapters/store/kubernetes/lease.ts';
import type { GroupRecord } from '../../core/model/record.ts';
import type { KindObstacles } from '../cluster/cache.ts';
import {
  isManaged,
  type LiveData,
  type LiveVolumeClaim,
  type ObjectKind,
  type ObjectName,
  type LiveObject,
  type LivePod,
  type LiveService,
  type LiveStatefulSet,
} from '../cluster/objects.ts';
import { patch, type ObjectWrite } from '../cluster/writes.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import type { RedisGroup } from '../resource/status.ts';
import { membersOf, type ObservedMember } from './members.ts';

export interface GroupSnapshot {
  readonly resource: RedisGroup;
  readonly objects: readonly LiveObject[];
  readonly obstacles: KindObstacles;
  /** The Secrets in which Helm keeps the release that is to be taken over. */
  readonly revisions?: readonly LiveData[] | undefined;
  /**
   * Whether the objects were read from the API server just now. Only then are Secrets among them, and objects that
   * something else made, since those are not watched.
   */
  readonly isFresh: boolean;
}

export class ObservedGroup {
  readonly group: DesiredGroup;
  readonly statefulSet: LiveStatefulSet | undefined;
  readonly lease: LiveObject | undefined;
  readonly record: GroupRecord | null;
  readonly claims: readonly LiveVolumeClaim[];
  /** Sorted by their pods' numbers. */
  readonly members: readonly ObservedMember[];
  /** Undefined unless the record's state is `serving`. */
  readonly primary: ObservedMember | undefined;

  /** Throws a `UserError` if the Lease holds no record that this release can read. */
  constructor(
    readonly snapshot: GroupSnapshot,
    group: DesiredGroup,
    readonly nowMs: number,
  ) {
    const { name, namespace } = group;
    this.statefulSet = this.find('StatefulSet', name);
    this.lease = this.find('Lease', name);
    const record = (this.record = storedRecordOf(this.lease, `the Lease ${namespace}/${name}`).record);
    const isData = new RegExp(`^data-${name}-\\d+$`);
    this.claims = this.all<LiveVolumeClaim>('PersistentVolumeClaim').filter(({ metadata }) =>
      isData.test(metadata.name),
    );
    this.members = membersOf(name, this.all<LivePod>('Pod'), this.statefulSet, record, nowMs);
    this.primary = this.members.find((member) => record?.state === 'serving' && member.name === record.primary.name);
    // An agent whose account has gone, or has lost its rights, can no longer hand over.
    const accounts = this.members.flatMap(({ pod }) => pod?.spec.serviceAccountName ?? []);
    const service = this.find<LiveService>('Service', primaryServiceName(name));
    this.group = {
      ...group,
      accountsInUse: [...new Set(accounts)].sort(),
      isSliceInUse: service && !service.spec.selector,
    };
  }

  all<T extends LiveObject>(kind: ObjectKind): T[] {
    const found = this.snapshot.objects.filter((object): object is T => object.kind === kind);
    return found.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  find<T extends LiveObject>(kind: ObjectKind, name: string): T | undefined {
    return this.all<T>(kind).find(({ metadata }) => metadata.name === name);
  }

  /** Those of the named objects that exist. */
  findEach(objects: readonly ObjectName[]): LiveObject[] {
    return objects.flatMap(({ kind, name }) => this.find(kind, name) ?? []);
  }

  isOurs(live: LiveObject): boolean {
    const owners = live.metadata.ownerReferences ?? [];
    return isManaged(live, this.group.name) || owners.some(({ uid }) => uid === this.snapshot.resource.metadata.uid);
  }

  /**
   * A compare-and-set of the record, as the command line makes it. `renewal` is never changed, since it is the
   * primary's lease.
   */
  patchRecord(change: Partial<Record<'paused' | 'pausedBySpec' | 'request' | 'redisSettings', unknown>>): ObjectWrite {
    const { lease, record } = this;
    if (!lease || !record) throw new Error('There is no record to change.');
    return patch(lease, leaseOf(Object.assign({ ...record, revision: record.revision + 1 }, change), {}));
  }
}
