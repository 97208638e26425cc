import { asUserError } from '../../base/errors.ts';
import type { MemberStatus, Trouble } from '../../core/model/status.ts';
import { FailedChange, SetupError } from './errors.ts';
import type { PrimaryPublication } from './publication.ts';

/** Tells from the passes over the primary's listing whether clients can find the primary. */
export class ListingCheck {
  /** The group and the epoch of the primary that was last seen listed. */
  private listed: string | null = null;
  private failure: { readonly sinceMs: number; readonly error: unknown } | null = null;

  constructor(private readonly publication: PrimaryPublication) {}

  /** Whether clients may wait for a primary that this member has not yet seen listed. */
  isPending(status: MemberStatus): boolean {
    return this.publication.demand !== 'unwanted' && status.primary !== null && !this.isListed(status);
  }

  isListed(status: MemberStatus): boolean {
    return this.listed !== null && this.listed === epochOf(status);
  }

  /** `status` is from the start of the pass. */
  onDone(status: MemberStatus): void {
    this.listed = epochOf(status);
    this.failure = null;
  }

  /** A listing that was right stays right while the store cannot be read, so such a failure does not count. */
  onFailed(status: MemberStatus, error: unknown): void {
    if (error instanceof SetupError || error instanceof FailedChange) this.listed = null;
    if (this.publication.demand === 'unwanted') this.failure = null;
    if (this.isPending(status)) this.failure = { sinceMs: this.failure?.sinceMs ?? performance.now(), error };
  }

  /** A failure is a trouble once it has lasted for the failure timeout, unless the core reports the store as down. */
  troubles({ primary, record, troubles }: MemberStatus): Omit<Trouble, 'code'>[] {
    if (!this.failure || !primary || !record || troubles.some(({ code }) => code === 'store-unavailable')) return [];
    const { sinceMs, error } = this.failure;
    if (performance.now() - sinceMs < record.timeoutMs) return [];
    const { message, remedy } = asUserError(error);
    return [
      {
        reason: `Clients may not find the primary, ${primary.name}, through ${this.publication.subject}. ${message}`,
        remedy: error instanceof SetupError ? `${remedy} ${this.publication.optOut}` : remedy,
      },
    ];
  }
}

function epochOf({ primary, record }: MemberStatus): string | null {
  return primary && record && `${record.groupId} ${record.epoch}`;
}
