import type { FeatureContext } from '../feature.ts';
import { describeError } from '../../base/errors.ts';
import { Repeats } from '../../base/repeats.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { Obstacle } from './obstacle.ts';
import { Outlook } from './outlook.ts';

/** Changes come in bursts. One pass at the end does for all, and takes no time from the failover behind them. */
const BURST_MS = 100;
const FIRST_RETRY_MS = 20;
const LAST_RETRY_MS = 2000;
export const RECHECK_MS = 10_000;
/** Each refusal is a line in somebody's audit log. */
const DENIED_RECHECK_MS = 60_000;

/** One thing to keep published. */
export interface Duty {
  /** For messages: "the labels of the pods". */
  readonly subject: string;
  /** Clients wait for this after a failover, so a new primary sees to it at once. */
  readonly namesPrimary?: boolean;
  /** Reads, and writes only what differs. False means that it lost a race, and must look again. */
  pass(outlook: Outlook): Promise<boolean>;
}

export interface Publisher {
  readonly duties: readonly Duty[];
  close(): void;
}

/** Does a duty, one pass at a time: soon after a change of status, and then less and less often. */
export class Keeper {
  private readonly outlook: Outlook;
  private readonly repeats = new Repeats();
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | null = null;
  private woken: 'no' | 'soon' | 'now' = 'no';
  private wasWritable = false;
  private calmPasses = 0;
  private failedPasses = 0;
  private readonly obstaclesTold = new Set<Obstacle['kind']>();

  constructor(
    private readonly duty: Duty,
    private readonly context: Pick<FeatureContext, 'settings' | 'log' | 'status' | 'store'>,
  ) {
    this.outlook = new Outlook(context);
  }

  wake(status: MemberStatus): void {
    this.outlook.follow(status);
    const { writable } = status;
    const urgent = this.duty.namesPrimary && writable && !this.wasWritable;
    this.wasWritable = writable;
    this.calmPasses = 0;
    if (!urgent && this.woken !== 'no') return;
    this.woken = urgent ? 'now' : 'soon';
    if (!this.running) this.schedule();
  }

  /** Publishes the member's last state. */
  async stop(): Promise<void> {
    const hasRun = this.timer !== undefined || this.running !== null;
    this.outlook.leaving = true;
    clearTimeout(this.timer);
    await this.running;
    if (hasRun) await this.pass();
  }

  private schedule(restMs = 0): void {
    clearTimeout(this.timer);
    if (this.outlook.leaving) return;
    const delayMs = { no: restMs, soon: BURST_MS, now: 0 }[this.woken];
    this.timer = setTimeout(() => this.run(), delayMs).unref();
  }

  private run(): void {
    if (this.outlook.awaitsElection()) {
      this.woken = 'soon';
      return this.schedule();
    }
    this.woken = 'no';
    this.running = this.pass().then((restMs) => {
      this.running = null;
      this.schedule(restMs);
    });
  }

  /** Gives the time until the next pass, and never throws. */
  private async pass(): Promise<number> {
    const { duty, outlook, context } = this;
    try {
      return (await outlook.during(() => duty.pass(outlook))) ? this.restMs(RECHECK_MS) : this.retryMs();
    } catch (error) {
      const text = `Discovery does not keep ${duty.subject}. ${describeError(error)}`;
      if (!(error instanceof Obstacle)) {
        // A store that is down is the core's to report.
        const { record, troubles } = context.status();
        const storeIsDown = !record || troubles.some(({ code }) => code === 'store-unavailable');
        if (!storeIsDown && this.repeats.isNews(duty.subject)) context.log.warn(text);
        return this.retryMs();
      }
      if (!this.obstaclesTold.has(error.kind)) context.log.info(text);
      this.obstaclesTold.add(error.kind);
      return this.restMs(error.kind === 'denied' ? DENIED_RECHECK_MS : RECHECK_MS);
    }
  }

  private restMs(longestMs: number): number {
    this.failedPasses = 0;
    const timeoutMs = this.context.status().record?.timeoutMs ?? this.context.settings.failureTimeoutMs;
    if (this.outlook.isContested()) this.calmPasses = 0;
    return Math.min(longestMs, (timeoutMs / 2) * 2 ** this.calmPasses++);
  }

  private retryMs(): number {
    return Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** this.failedPasses++) * (1 - Math.random() / 2);
  }
}
