import { UserError } from '../../base/errors.ts';
import { entryOf, type GroupRecord, type MemberEntry } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { FeatureContext } from '../feature.ts';
import { FailedChange, SetupError } from './errors.ts';

/** An election or an unreadable replica is published only after this many failure timeouts. Most are over by then. */
const GRACE_TIMEOUTS = 0.4;
/**
 * A voter withdraws a silent primary after this many failure timeouts, even without an election. Had the voter been
 * the one that is cut off, a live primary would have dropped it from the roster well before.
 */
const SILENT_PRIMARY_TIMEOUTS = 3;

/** What to publish about the primary: its address, or that there is none. */
export type PrimaryListing =
  | { readonly kind: 'serving'; readonly record: GroupRecord; readonly primary: MemberEntry }
  | { readonly kind: 'vacant'; readonly record: GroupRecord };

/** What this member knows well enough to publish. Each method reads the member's status anew. */
export class DiscoveryView {
  private noPrimarySinceMs: number | null = null;
  private unreadableSinceMs = new Map<string, number>();
  /** A vacancy is published only once. A member that lists the primary again afterwards knows more than this one. */
  private vacancy: { readonly key: string; published: boolean } | null = null;
  /** A member that has stopped cannot wait to see how an election ends. */
  hasStopped = false;

  constructor(private readonly context: Pick<FeatureContext, 'status' | 'store'>) {}

  /** Notes since when there has been no primary, and since when each member has served no reads. */
  update(status: MemberStatus): void {
    const nowMs = performance.now();
    this.noPrimarySinceMs = status.primary ? null : (this.noPrimarySinceMs ?? nowMs);
    if (status.primary) this.vacancy = null;
    const unreadable = status.members.filter(({ readable }) => !readable);
    this.unreadableSinceMs = new Map(unreadable.map(({ name }) => [name, this.unreadableSinceMs.get(name) ?? nowMs]));
  }

  /** Reads the member's status, and updates the view with it. */
  status(): MemberStatus {
    const status = this.context.status();
    this.update(status);
    return status;
  }

  /** Gives null if another process may have this member's name, since the entries under that name are then not ours. */
  ownStatus(): MemberStatus | null {
    const status = this.status();
    return status.troubles.some(({ code }) => code === 'name-in-use' || code === 'wrong-secret') ? null : status;
  }

  /** Gives null if this member knows too little, and leaves the primary's listing to the others. */
  primaryListing(): PrimaryListing | null {
    const { record, primary, name } = this.status();
    if (!record) return null;
    if (primary) return { kind: 'serving', record, primary };
    const isPublished = this.vacancy?.published && this.vacancy.key === vacancyKeyOf(record);
    return this.isVacant(record, name) && !isPublished ? { kind: 'vacant', record } : null;
  }

  /**
   * The other members that serve no reads, and may be unable to withdraw themselves. The primary decides that. While
   * there is none, any member withdraws those that it cannot reach.
   */
  membersToWithdraw(): string[] {
    const { name, record, members } = this.status();
    const isPrimary = this.isActivePrimary();
    if (!record || !(isPrimary || this.primaryListing()?.kind === 'vacant')) return [];
    return members
      .filter((member) => member.name !== name && (isPrimary || !member.reachable))
      .filter((member) => hasLasted(this.unreadableSinceMs.get(member.name), GRACE_TIMEOUTS, record))
      .map((member) => member.name);
  }

  /** Whether this member is the primary and takes writes, or would if the group were not a standby. */
  isActivePrimary(): boolean {
    const { writable, record, role, leaseMarginMs } = this.context.status();
    return writable || (record?.standby === true && role === 'primary' && leaseMarginMs !== 0);
  }

  /** Whether an election has only just opened. It will probably be over before publishing it could help a client. */
  isElectionYoung(): boolean {
    const { record } = this.context.status();
    return record?.state === 'electing' && !hasLasted(this.noPrimarySinceMs, GRACE_TIMEOUTS, record);
  }

  hasPrimaryAndUnreachableVoter(): boolean {
    const { primary, members } = this.context.status();
    return primary !== null && members.some(({ standing, reachable }) => standing === 'voter' && !reachable);
  }

  /**
   * Call this before a change. It gives the record's version if the store has this very record. A member that was frozen
   * or cut off gets null.
   */
  async confirm(record: GroupRecord): Promise<string | null> {
    const { record: stored, version } = await this.context.store.read().catch((error: unknown) => {
      throw error instanceof UserError ? new FailedChange(error) : error;
    });
    const same = stored?.groupId === record.groupId && stored.epoch === record.epoch;
    return same && stored.revision === record.revision ? version : null;
  }

  /** Runs one pass of a publication, and notes whether it published a vacancy or failed. */
  async trackPass(pass: () => Promise<boolean>): Promise<boolean> {
    const listing = this.primaryListing();
    const vacancy = listing?.kind === 'vacant' ? { key: vacancyKeyOf(listing.record), published: false } : null;
    if (vacancy) this.vacancy = vacancy;
    try {
      const done = await pass();
      if (done && vacancy) vacancy.published = true;
      return done;
    } catch (error) {
      if (error instanceof SetupError) throw error;
      // This member may be the one that is cut off, so the primary's silence is timed from now.
      const status = this.context.status();
      if (status.record?.state === 'serving') this.noPrimarySinceMs = null;
      this.update(status);
      throw error;
    }
  }

  private isVacant(record: GroupRecord, name: string): boolean {
    if (record.state === 'electing') return this.hasStopped || hasLasted(this.noPrimarySinceMs, GRACE_TIMEOUTS, record);
    const isPrimaryOrVoter = record.primary.name === name || entryOf(record, name)?.standing === 'voter';
    return isPrimaryOrVoter && hasLasted(this.noPrimarySinceMs, SILENT_PRIMARY_TIMEOUTS, record);
  }
}

function vacancyKeyOf({ groupId, epoch, state }: GroupRecord): string {
  return `${groupId} ${epoch} ${state}`;
}

function hasLasted(sinceMs: number | null | undefined, timeouts: number, { timeoutMs }: GroupRecord): boolean {
  return performance.now() - (sinceMs ?? Infinity) >= timeouts * timeoutMs;
}
