import { describeError, UserError } from '../../base/errors.ts';
import type { MemberStatus, Trouble } from '../../core/model/status.ts';
import { RefusedChange, SetupError } from './errors.ts';

const WITHOUT_DISCOVERY = 'If no client finds the primary by that name, set AUTOPILOT_DISCOVERY=false instead.';

/** Tells from the passes over the primary's listing whether clients can find the primary. */
export class ListingCheck {
  /** The group and the epoch of the primary that was last seen listed. */
  private listed: string | null = null;
  private failure: { readonly sinceMs: number; readonly error: unknown } | null = null;

  constructor(private readonly subject: string) {}

  /** Whether a primary serves that this member has not yet seen listed. */
  isPending(status: MemberStatus): boolean {
    return status.primary !== null && this.listed !== epochOf(status);
  }

  /** `status` is from the start of the pass. */
  onDone(status: MemberStatus): void {
    this.listed = epochOf(status);
    this.failure = null;
  }

  /** A listing that was right stays right while the store cannot be read, so such a failure does not count. */
  onFailed(status: MemberStatus, error: unknown): void {
    if (error instanceof SetupError || error instanceof RefusedChange) this.listed = null;
    if (this.isPending(status)) this.failure = { sinceMs: this.failure?.sinceMs ?? performance.now(), error };
  }

  /** A failure is a trouble once it has lasted for the failure timeout, unless the core reports the store as down. */
  troubles({ primary, record, troubles }: MemberStatus): Omit<Trouble, 'code'>[] {
    if (!this.failure || !primary || !record || troubles.some(({ code }) => code === 'store-unavailable')) return [];
    const { sinceMs, error } = this.failure;
    if (performance.now() - sinceMs < record.timeoutMs) return [];
    const { message, remedy } = error instanceof UserError ? error : { message: describeError(error), remedy: '' };
    return [
      {
        reason: `Clients may not find the primary, ${primary.name}, through ${this.subject}. ${message}`,
        remedy: error instanceof SetupError ? `${remedy} ${WITHOUT_DISCOVERY}` : remedy,
      },
    ];
  }
}

function epochOf({ primary, record }: MemberStatus): string | null {
  return primary && record && `${record.groupId} ${record.epoch}`;
}
