/** What was seen of one group, sorted out. */
import type { GroupRecord } from '../../core/model/record.ts';
import { leaseOf, snapshotOf } from '../../adapters/store/kubernetes/lease.ts';
import { isManaged, type Claim, type Kind, type Live, type Pod, type StatefulSet } from '../cluster/objects.ts';
import { patch, type Write } from '../cluster/writes.ts';
import type { Declared } from '../resource/spec.ts';
import type { RedisGroup } from '../resource/status.ts';
import { membersOf, type Member } from './members.ts';

export interface Sight {
  readonly resource: RedisGroup;
  readonly objects: readonly Live[];
  /** Read from the API server just now. Only then is the Secret among the objects, as Secrets are not watched. */
  readonly isFresh: boolean;
}

export class Situation {
  readonly statefulSet: StatefulSet | undefined;
  readonly lease: Live | undefined;
  readonly record: GroupRecord | null;
  readonly claims: readonly Claim[];
  /** By number. */
  readonly members: readonly Member[];
  /** Only while the record is serving. */
  readonly primary: Member | undefined;

  /** It throws a `UserError` if the Lease holds no record that this release can read. */
  constructor(
    readonly sight: Sight,
    readonly group: Declared,
    readonly nowMs: number,
  ) {
    const { name, namespace } = group;
    this.statefulSet = this.find('StatefulSet', name);
    this.lease = this.find('Lease', name);
    const record = (this.record = snapshotOf(this.lease, `the Lease ${namespace}/${name}`).record);
    const isData = new RegExp(`^data-${name}-\\d+$`);
    this.claims = this.all<Claim>('PersistentVolumeClaim').filter(({ metadata }) => isData.test(metadata.name));
    this.members = membersOf(name, this.all<Pod>('Pod'), this.statefulSet, record, nowMs);
    this.primary = this.members.find((member) => record?.state === 'serving' && member.name === record.primary.name);
  }

  all<T extends Live>(kind: Kind): T[] {
    const found = this.sight.objects.filter((object): object is T => object.kind === kind);
    return found.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  find<T extends Live>(kind: Kind, name: string): T | undefined {
    return this.all<T>(kind).find(({ metadata }) => metadata.name === name);
  }

  isOurs(live: Live): boolean {
    const owners = live.metadata.ownerReferences ?? [];
    return isManaged(live, this.group.name) || owners.some(({ uid }) => uid === this.sight.resource.metadata.uid);
  }

  /** A compare-and-set, as the command line makes it. The renewal is never touched: it is the primary's lease. */
  amend(change: Partial<Record<'paused' | 'pausedBySpec' | 'request' | 'redisSettings', unknown>>): Write {
    const { lease, record } = this;
    if (!lease || !record) throw new Error('There is no record to change.');
    return patch(lease, leaseOf(Object.assign({ ...record, revision: record.revision + 1 }, change), {}));
  }
}
