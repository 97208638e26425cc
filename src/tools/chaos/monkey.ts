import { describeError, UserError } from '../../base/errors.ts';
import { gapsOf, judge, type Span } from '../lab/judge.ts';
import { waitFor } from '../lab/wait.ts';
import { Writer } from '../lab/writer.ts';
import type { Arena, AtRest, Struck } from './arena.ts';
import { missing, takeCensus, type Census } from './census.ts';
import { findingsOf } from './findings.ts';
import { Lookout } from './lookout.ts';
import { lengthOf, type Round, type Setup } from './report.ts';

const WRITES_AROUND_FAULTS = 10;

/** Plays rounds on a group at rest: write, break something, wait for the group to heal, and count. */
export class Monkey {
  readonly lookout: Lookout;
  private readonly originMs = performance.now();
  private census: Census = new Map();

  constructor(
    private readonly arena: Arena,
    private settled: AtRest,
    private readonly setup: Setup,
    private readonly signal: AbortSignal,
  ) {
    this.lookout = new Lookout(arena.members, () => this.clock());
  }

  /** The members' logs are left for the caller to add. */
  async play(number: number): Promise<Omit<Round, 'log'>> {
    const { arena, setup, settled: before } = this;
    const { key, expiryMs, earlier: kept } = await arena.prepare(number);
    const earlier: Census = new Map([...this.census].filter(([name]) => kept.includes(name)));
    const fromMs = this.clock();
    const writer = new Writer({ targets: () => arena.members, intervalMs: setup.writeIntervalMs, key, expiryMs });
    let struck: readonly Struck[] = [];
    let healedInMs: number | null = null;
    let unhealed: string | null = null;
    let survivors: ReadonlySet<string>;
    try {
      await writer.progress(WRITES_AROUND_FAULTS, this.signal);
      struck = await arena.strike(number, before);
      const mendedAtMs = this.clock();
      await this.settle();
      const settledAtMs = this.clock();
      await writer.progress(WRITES_AROUND_FAULTS, this.signal);
      await writer.stop();
      const compare = (): Promise<ReadonlySet<string>> => this.compare(writer, [...kept, key]);
      survivors = await waitFor('all members to hold the same data', compare, arena.patience);
      healedInMs = settledAtMs - mendedAtMs;
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof UserError) throw error;
      unhealed = describeError(error);
      // With no primary to ask, no write can be called lost.
      survivors = new Set(writer.history.writes.map((write) => write.id));
    } finally {
      await writer.stop();
    }

    const verdict = judge(writer.history, survivors);
    const { acknowledged, confirmed, lost, lostConfirmed } = verdict;
    const failovers = this.lookout.failoversAfter(before.record.epoch);
    const vanished = missing(earlier, this.census);
    const { failureTimeoutMs } = setup;
    return {
      number,
      fromMs,
      toMs: this.clock(),
      faults: struck.map(({ fault: { kind, what }, member, ...span }) => {
        return { kind, what: what.replace('%', member ?? ''), member, ...this.shift(span) };
      }),
      failovers,
      writes: { acknowledged, confirmed, lost: lost.length, lostConfirmed: lostConfirmed.length },
      outage: this.shift(gapsOf(writer.history, survivors).reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a))),
      overlaps: verdict.overlaps.map((overlap) => ({ members: overlap.members, ...this.shift(overlap) })),
      healedInMs,
      findings: findingsOf({ struck, failovers, verdict, vanished, unhealed, failureTimeoutMs }),
    };
  }

  /** Milliseconds since the first round. */
  clock(): number {
    return Math.round(performance.now() - this.originMs);
  }

  private async settle(): Promise<AtRest> {
    this.settled = await this.arena.settle();
    this.lookout.learn(this.settled.record);
    return this.settled;
  }

  /** Gives this round's surviving writes, once every member holds the same. */
  private async compare(writer: Writer, keys: readonly string[]): Promise<ReadonlySet<string>> {
    const { primary, replicas } = await this.settle();
    const census = await takeCensus(primary, keys);
    for (const replica of replicas) {
      const theirs = await takeCensus(replica, keys);
      const differences = missing(census, theirs) + missing(theirs, census);
      if (differences > 0) throw new Error(`${replica.name} differs from ${primary.name} by ${differences} writes.`);
    }
    const survivors = await writer.survivors(primary);
    this.census = census;
    return survivors;
  }

  private shift({ fromMs, toMs }: Span): Span {
    return { fromMs: Math.round(fromMs - this.originMs), toMs: Math.round(toMs - this.originMs) };
  }
}
