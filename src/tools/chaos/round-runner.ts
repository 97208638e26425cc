import { describeError, UserError } from '../../base/errors.ts';
import { gapsOf, auditWrites, type Span } from '../lab/write-audit.ts';
import { waitFor } from '../lab/wait.ts';
import { Writer } from '../lab/writer.ts';
import { findingsOf } from './findings.ts';
import type { GroupUnderTest, GroupAtRest, InjectedFault } from './group-under-test.ts';
import { ProxiedRound } from './proxied/round.ts';
import { StatedLimits } from './proxied/stated-limits.ts';
import { lengthOf, type ChaosRound, type ChaosSetup } from './report.ts';
import { StatusPoller } from './status-poller.ts';
import { missingWrites, countWrites, type WriteCounts } from './write-counts.ts';

const WRITES_AROUND_FAULTS = 10;

/**
 * Runs rounds on a group at rest: write, inject faults, wait for the group to heal, and count the writes that are left.
 */
export class RoundRunner {
  readonly poller: StatusPoller;
  private readonly originMs = performance.now();
  private readonly limits = new StatedLimits();
  private counts: WriteCounts = new Map();

  constructor(
    private readonly underTest: GroupUnderTest,
    private atRest: GroupAtRest,
    private readonly setup: ChaosSetup,
    private readonly signal: AbortSignal,
  ) {
    this.poller = new StatusPoller(underTest.members, () => this.clock(), this.limits.observe.bind(this.limits));
  }

  /** The members' logs are left for the caller to add. */
  async runRound(number: number): Promise<Omit<ChaosRound, 'log'>> {
    const { underTest, setup, atRest: before } = this;
    const { key, expiryMs, earlier: earlierKeys } = await underTest.prepare(number);
    const earlier: WriteCounts = new Map([...this.counts].filter(([name]) => earlierKeys.includes(name)));
    const fromMs = this.clock();
    const writer = new Writer({ targets: () => underTest.members, intervalMs: setup.writeIntervalMs, key, expiryMs });
    const proxied = underTest.proxies && new ProxiedRound(underTest.proxies, key, setup, this.signal);
    const progress = (): Promise<unknown> =>
      Promise.all([
        writer.progress(WRITES_AROUND_FAULTS, this.signal),
        proxied?.clients.progress(WRITES_AROUND_FAULTS),
      ]);
    const stop = (): Promise<unknown> => Promise.all([writer.stop(), proxied?.clients.stop()]);
    let injected: readonly InjectedFault[] = [];
    let healedInMs: number | null = null;
    let unhealed: string | null = null;
    let survivors: ReadonlySet<string>;
    try {
      await progress();
      injected = await underTest.injectFaults(number, before);
      const mendedAtMs = this.clock();
      await this.waitUntilAtRest();
      const settledAtMs = this.clock();
      await progress();
      await stop();
      const compare = (): Promise<ReadonlySet<string>> => this.compare(writer, proxied, [...earlierKeys, key]);
      survivors = await waitFor('all members to hold the same data', compare, underTest.healWait);
      healedInMs = settledAtMs - mendedAtMs;
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof UserError) throw error;
      unhealed = describeError(error);
      // With no primary to ask, no write can be called lost.
      survivors = new Set(writer.history.writes.map((write) => write.id));
    } finally {
      await stop();
    }

    const writeCheck = auditWrites(writer.history, survivors);
    const { acknowledged, confirmed, lost, lostConfirmed } = writeCheck;
    const failovers = this.poller.failoversAfter(before.record.epoch);
    const vanished = missingWrites(earlier, this.counts);
    const { failureTimeoutMs } = setup;
    const findings = findingsOf({ injected, failovers, writeCheck, vanished, unhealed, failureTimeoutMs });
    const verdict = proxied?.judge(injected, writer.history, this.limits);
    return {
      number,
      fromMs,
      toMs: this.clock(),
      faults: injected.map(({ fault: { kind, what }, member, ...span }) => {
        return { kind, what: what.replace('%', member ?? ''), member, ...this.sinceStart(span) };
      }),
      failovers,
      writes: { acknowledged, confirmed, lost: lost.length, lostConfirmed: lostConfirmed.length },
      ...(verdict && { proxied: verdict.totals }),
      outage: this.sinceStart(gapsOf(writer.history, survivors).reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a))),
      overlaps: writeCheck.overlaps.map((overlap) => ({ members: overlap.members, ...this.sinceStart(overlap) })),
      healedInMs,
      findings: [...findings, ...(verdict?.findings ?? [])],
    };
  }

  /** Milliseconds since the first round. */
  clock(): number {
    return Math.round(performance.now() - this.originMs);
  }

  private async waitUntilAtRest(): Promise<GroupAtRest> {
    this.atRest = await this.underTest.waitUntilAtRest();
    this.poller.collectFailovers(this.atRest.record);
    this.limits.observe(this.atRest.record, performance.now());
    return this.atRest;
  }

  /** Gives this round's surviving writes, once every member holds the same. */
  private async compare(
    writer: Writer,
    proxied: ProxiedRound | undefined,
    keys: readonly string[],
  ): Promise<ReadonlySet<string>> {
    const { primary, replicas } = await this.waitUntilAtRest();
    const counts = await countWrites(primary, keys);
    for (const replica of replicas) {
      const theirs = await countWrites(replica, keys);
      const differences = missingWrites(counts, theirs) + missingWrites(theirs, counts);
      if (differences > 0) throw new Error(`${replica.name} differs from ${primary.name} by ${differences} writes.`);
    }
    const survivors = await writer.survivors(primary);
    await proxied?.readBack(primary, survivors);
    this.counts = counts;
    return survivors;
  }

  private sinceStart({ fromMs, toMs }: Span): Span {
    return { fromMs: Math.round(fromMs - this.originMs), toMs: Math.round(toMs - this.originMs) };
  }
}
