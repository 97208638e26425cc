import type { RedisTarget } from '../../lab/client.ts';
import { gapsOf, type WriteHistory } from '../../lab/write-audit.ts';
import type { InjectedFault } from '../group-under-test.ts';
import { lengthOf, type ChaosSetup, type PromiseFinding, type ProxiedTotals } from '../report.ts';
import { auditProxiedWrites, readHoldings, type Holdings } from './audit.ts';
import { ProxyClients } from './clients.ts';
import { proxiedFindingsOf, proxiedTotalsOf } from './findings.ts';
import { MAX_WAIT_IN_TIMEOUTS } from './hangs.ts';
import type { StatedLimits } from './stated-limits.ts';

/** A client gives up only well after its wait has become a hang. */
const PATIENCE_IN_TIMEOUTS = 4 * MAX_WAIT_IN_TIMEOUTS;
/** The group has served between two confirmed writes if the second came no later than this after its time. */
const SERVING_SLACK_MS = 250;

/** The proxies' part of one round: their clients, and the verdict on what those saw. */
export class ProxiedRound {
  readonly clients: ProxyClients;
  private holdings: Holdings | null = null;

  constructor(
    proxies: readonly RedisTarget[],
    set: string,
    private readonly setup: ChaosSetup,
    signal: AbortSignal,
  ) {
    const patienceMs = PATIENCE_IN_TIMEOUTS * setup.failureTimeoutMs;
    this.clients = new ProxyClients(proxies, { set, intervalMs: setup.writeIntervalMs, patienceMs, signal });
  }

  /** Reads what is left of the writes. `set` has the members of the round's set. */
  async readBack(primary: RedisTarget, set: ReadonlySet<string>): Promise<void> {
    this.holdings = await readHoldings(primary, this.clients.history.writes, set);
  }

  /** `direct` is what the client that writes to the members themselves did meanwhile. */
  judge(
    injected: readonly InjectedFault[],
    direct: WriteHistory,
    limits: StatedLimits,
  ): { totals: ProxiedTotals; findings: PromiseFinding[] } {
    const { writes, waits, disturbances } = this.clients.history;
    const { failureTimeoutMs, writeIntervalMs } = this.setup;
    const confirmed = new Set(direct.writes.filter((write) => write.confirmed).map(({ id }) => id));
    const evidence = {
      audit: auditProxiedWrites(writes, this.holdings),
      served: gapsOf(direct, confirmed).filter((gap) => lengthOf(gap) <= writeIntervalMs + SERVING_SLACK_MS),
      limitCovering: limits.covering.bind(limits),
      ...{ waits, disturbances, injected, failureTimeoutMs },
    };
    return { totals: proxiedTotalsOf(evidence), findings: proxiedFindingsOf(evidence) };
  }
}
