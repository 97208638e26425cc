import type { FeatureContext } from '../feature.ts';
import { entryOf, type GroupRecord, type MemberEntry } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { Obstacle } from './obstacle.ts';

/** In failure timeouts. Most elections and attachments are over by then, so they cost no extra write. */
const GRACE = 0.4;
/** In failure timeouts. A live primary has dropped a silent voter from the roster well before. */
const DESERTION = 3;

/** What a member may publish about the primary. */
export type Claim =
  | { readonly kind: 'serving'; readonly record: GroupRecord; readonly primary: MemberEntry }
  | { readonly kind: 'vacant'; readonly record: GroupRecord };

/** What this member knows well enough to publish. Every answer is as of the moment that it is asked for. */
export class Outlook {
  private unsureSinceMs: number | null = null;
  private unreadableSinceMs = new Map<string, number>();
  /** A vacancy is published once. If the primary is then listed again, whoever did that knows better. */
  private vacancy: { readonly key: string; published: boolean } | null = null;
  /** The member has stopped, so it cannot wait to see how an election ends. */
  leaving = false;

  constructor(private readonly context: Pick<FeatureContext, 'status' | 'store'>) {}

  status(): MemberStatus {
    const status = this.context.status();
    this.follow(status);
    return status;
  }

  follow(status: MemberStatus): void {
    const nowMs = performance.now();
    this.unsureSinceMs = status.primary ? null : (this.unsureSinceMs ?? nowMs);
    if (status.primary) this.vacancy = null;
    const unreadable = status.members.filter(({ readable }) => !readable);
    this.unreadableSinceMs = new Map(unreadable.map(({ name }) => [name, this.unreadableSinceMs.get(name) ?? nowMs]));
  }

  /** This member's own state, unless another process has its name, and so its place in discovery. */
  own(): MemberStatus | null {
    const status = this.status();
    return status.troubles.some(({ code }) => code === 'name-in-use' || code === 'wrong-secret') ? null : status;
  }

  /** Null where this member knows too little, and leaves the matter to others. */
  claim(): Claim | null {
    const { record, primary, name } = this.status();
    if (!record) return null;
    if (primary) return { kind: 'serving', record, primary };
    if (!this.isVacant(record, name)) return null;
    const key = `${record.groupId} ${record.epoch} ${record.state}`;
    if (this.vacancy?.key !== key) this.vacancy = { key, published: false };
    return this.vacancy.published ? null : { kind: 'vacant', record };
  }

  /** This member is the primary, and takes writes or would if the group were no standby. */
  leads(): boolean {
    const { writable, record, role, leaseMarginMs } = this.status();
    return writable || (record?.standby === true && role === 'primary' && leaseMarginMs !== 0);
  }

  /** The other members that serve no reads, and may be unable to say so. Only the primary judges that, if there is one. */
  absentees(): string[] {
    const { name, record, members } = this.status();
    const leads = this.leads();
    if (!record || !(leads || this.claim()?.kind === 'vacant')) return [];
    return members
      .filter((member) => member.name !== name && (leads || !member.reachable))
      .filter((member) => hasLasted(this.unreadableSinceMs.get(member.name), GRACE, record))
      .map((member) => member.name);
  }

  /** An election is under way, and will probably be over before anything published about it could help. */
  awaitsElection(): boolean {
    const { record } = this.status();
    return record?.state === 'electing' && !hasLasted(this.unsureSinceMs, GRACE, record);
  }

  /** A voter that is out of touch may be about to unlist a primary that serves. */
  isContested(): boolean {
    const { primary, members } = this.status();
    return primary !== null && members.some(({ standing, reachable }) => standing === 'voter' && !reachable);
  }

  /** The record's version, if the store has this very record. A member that was frozen or cut off gets null. */
  async confirm(record: GroupRecord): Promise<string | null> {
    const { record: stored, version } = await this.context.store.read();
    const same = stored?.groupId === record.groupId && stored.epoch === record.epoch;
    return same && stored.revision === record.revision ? version : null;
  }

  /** Runs one pass of a duty, and notes what came of it. */
  async during(pass: () => Promise<boolean>): Promise<boolean> {
    const vacancy = this.claim()?.kind === 'vacant' ? this.vacancy : null;
    try {
      const done = await pass();
      if (done && vacancy) vacancy.published = true;
      return done;
    } catch (error) {
      if (error instanceof Obstacle) throw error;
      // This member may be the one that is cut off, and then the primary's silence so far proves nothing.
      if (this.status().record?.state === 'serving') this.unsureSinceMs = null;
      this.status();
      throw error;
    }
  }

  private isVacant(record: GroupRecord, name: string): boolean {
    if (record.state === 'electing') return this.leaving || hasLasted(this.unsureSinceMs, GRACE, record);
    const isWitness = record.primary.name === name || entryOf(record, name)?.standing === 'voter';
    return isWitness && hasLasted(this.unsureSinceMs, DESERTION, record);
  }
}

function hasLasted(sinceMs: number | null | undefined, timeouts: number, { timeoutMs }: GroupRecord): boolean {
  return performance.now() - (sinceMs ?? Infinity) >= timeouts * timeoutMs;
}
