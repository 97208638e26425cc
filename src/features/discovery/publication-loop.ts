import { describeError } from '../../base/errors.ts';
import { Reconciler } from '../../base/reconciler.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { FeatureContext } from '../feature.ts';
import { ListingCheck } from './listing-check.ts';
import { namesPrimary, type Publication } from './publication.ts';
import { SetupError } from './errors.ts';
import { DiscoveryView } from './view.ts';

/** Changes of status come in bursts. A pass waits this long, so that it covers them all and does not slow a failover. */
const BURST_MS = 100;
/** The longest time between two passes. */
export const RECHECK_MS = 10_000;
/** A denied permission is tried less often, because each refusal adds a line to the server's audit log. */
const DENIED_RECHECK_MS = 60_000;

/** Another writer came first. The pass is retried like any that failed, but nothing is logged. */
class LostRace extends Error {}

/** Keeps one publication up to date: soon after a change of status, and then at growing intervals. */
export class PublicationLoop {
  private readonly view: DiscoveryView;
  /** Null unless the publication names the primary. */
  private readonly check: ListingCheck | null;
  private readonly reconciler = new Reconciler({
    pass: () => this.passUnlessElecting(),
    backoff: { firstMs: 10, longestMs: 2000, jitter: true },
    onError: (error) => this.logFailure(error),
  });
  private readonly repeats = new LogRateLimiter();
  private readonly loggedSetupErrors = new Set<SetupError['kind']>();
  private hasStarted = false;
  private wasWritable = false;
  private passesSinceChange = 0;

  constructor(
    private readonly publication: Publication,
    private readonly context: Pick<FeatureContext, 'settings' | 'log' | 'status' | 'store' | 'reportTroubles'>,
  ) {
    this.view = new DiscoveryView(context);
    this.check = namesPrimary(publication) ? new ListingCheck(publication) : null;
  }

  /** Whether clients wait for this publication to name the primary. */
  isPrimaryPending(): boolean {
    return this.check?.isPending(this.context.status()) ?? false;
  }

  onStatus(status: MemberStatus): void {
    this.view.update(status);
    const isNewPrimary = status.writable && !this.wasWritable;
    this.hasStarted = true;
    this.wasWritable = status.writable;
    this.passesSinceChange = 0;
    this.reconciler.wake(isNewPrimary && namesPrimary(this.publication) ? 0 : BURST_MS);
  }

  /** Publishes the member's last state, in one attempt. */
  async stop(): Promise<void> {
    this.view.hasStopped = true;
    await this.reconciler.stop();
    if (this.hasStarted) await this.pass().catch((error: unknown) => this.logFailure(error));
  }

  private async passUnlessElecting(): Promise<number> {
    this.view.update(this.context.status());
    return this.view.isElectionYoung() ? BURST_MS : this.pass();
  }

  /** Gives the time until the next pass. */
  private async pass(): Promise<number> {
    const { publication, view, check, context } = this;
    const status = context.status();
    try {
      if (!(await view.trackPass(() => publication.reconcile(view)))) throw new LostRace();
      check?.onDone(status);
      return this.nextIntervalMs(RECHECK_MS);
    } catch (error) {
      // The second look, which makes a trouble of a new failure, comes soon.
      if (check?.isListed(status)) this.passesSinceChange = 0;
      if (!(error instanceof LostRace)) check?.onFailed(status, error);
      if (!(error instanceof SetupError)) throw error;
      this.logSetupError(error);
      return this.nextIntervalMs(error.kind === 'denied' ? DENIED_RECHECK_MS : RECHECK_MS);
    } finally {
      if (check && !view.hasStopped) context.reportTroubles('unpublished', check.troubles(context.status()));
    }
  }

  /**
   * The interval starts at half the failure timeout, and doubles with each pass. It stays short while a voter is out
   * of reach, because that voter may withdraw a primary that still serves.
   */
  private nextIntervalMs(longestMs: number): number {
    const timeoutMs = this.context.status().record?.timeoutMs ?? this.context.settings.failureTimeoutMs;
    if (this.view.hasPrimaryAndUnreachableVoter()) this.passesSinceChange = 0;
    return Math.min(longestMs, (timeoutMs / 2) * 2 ** this.passesSinceChange++);
  }

  /** A user may intend to do without a publication, so this is said once. A wanted listing is logged as a trouble. */
  private logSetupError(error: SetupError): void {
    const { publication, context } = this;
    if (this.loggedSetupErrors.has(error.kind)) return;
    this.loggedSetupErrors.add(error.kind);
    if (!namesPrimary(publication)) context.log.info(this.describe(error));
    else if (publication.demand === 'unwanted') context.log.warn(`${this.describe(error)} ${publication.optOut}`);
  }

  private logFailure(error: unknown): void {
    if (error instanceof LostRace) return;
    // The core already reports a store that is down.
    const { record, troubles } = this.context.status();
    if (!record || troubles.some(({ code }) => code === 'store-unavailable')) return;
    if (this.repeats.admit(this.publication.subject)) this.context.log.warn(this.describe(error));
  }

  private describe(error: unknown): string {
    return `Discovery does not keep ${this.publication.subject}. ${describeError(error)}`;
  }
}
