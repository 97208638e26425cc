import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../../base/errors.ts';
import type { Group } from '../../lab/group.ts';
import type { Host } from '../../lab/host.ts';
import type { LabProxy } from '../../lab/proxy.ts';
import { waitFor, type WaitOptions } from '../../lab/wait.ts';
import type { GroupUnderTest, GroupAtRest, MemberUnderTest, RoundKeys, InjectedFault } from '../group-under-test.ts';
import type { ChaosSetup } from '../report.ts';
import { WRONG_SECRET } from './faults.ts';
import { planRound } from './plan.ts';

/** Well past the longest wait that an agent may choose, which is 30 s for absent members. */
const HEAL_TIMEOUT_MS = 90_000;

/** A group that the lab runs on this machine. Faults may hit its processes, disks, network and store. */
export class LocalGroup implements GroupUnderTest {
  readonly members: readonly MemberUnderTest[];
  readonly proxies?: readonly LabProxy[];
  readonly healWait: WaitOptions;

  constructor(
    private readonly group: Group,
    private readonly proxyBeside: ReadonlyMap<Host, LabProxy>,
    private readonly setup: ChaosSetup,
    signal: AbortSignal,
  ) {
    this.members = group.hosts;
    if (proxyBeside.size > 0) this.proxies = [...proxyBeside.values()];
    this.healWait = { timeoutMs: HEAL_TIMEOUT_MS, signal };
  }

  async prepare(round: number): Promise<RoundKeys> {
    return { key: `writes:${round}`, earlier: Array.from({ length: round - 1 }, (_, at) => `writes:${at + 1}`) };
  }

  waitUntilAtRest(): Promise<GroupAtRest> {
    return this.group.settled(undefined, this.healWait);
  }

  log(sinceMs: number): string {
    return this.group.journal.text(undefined, sinceMs);
  }

  async injectFaults(round: number, { primary, replicas }: GroupAtRest): Promise<InjectedFault[]> {
    const { group, proxyBeside, setup } = this;
    const { scheduled, holdInTimeouts } = planRound(setup.seed, round, setup.faults, setup.members.length);
    const hosts = [primary, ...replicas].map(({ name }) => group.host(name));
    const hostAt = (memberIndex: number): Host => hosts[memberIndex % hosts.length] ?? group.host(primary.name);
    const injected = await Promise.all(
      scheduled.map(async ({ fault, memberIndex, delayInTimeouts }) => {
        await this.pause(delayInTimeouts);
        const [host, other, fromMs] = [hostAt(memberIndex), hostAt(memberIndex + 1), performance.now()];
        try {
          await fault.inject(group, host, other, proxyBeside.get(host));
        } catch (error) {
          // A fault can fail, as when the round's other fault causes a demotion, which closes this command's
          // connection.
          group.journal.add('lab', `>>> ${fault.what.replace('%', host.name)} failed: ${describeError(error)}`);
        }
        return { fault, host, other, fromMs, doneAtMs: performance.now() };
      }),
    );
    await this.pause(holdInTimeouts);

    await group.heal();
    for (const { fault, host } of injected) if (fault.kind === 'freeze') host.thaw();
    for (const { fault, host } of injected) if (fault === WRONG_SECRET) await host.stop();
    // An agent that runs now may still be about to refuse its settings, so each must answer.
    await Promise.all(hosts.map((host) => this.restartAgent(host)));
    // A proxy that has ended by itself stays down, so that the round does not heal.
    for (const { fault, host } of injected) if (fault.kind === 'proxy') await this.restartProxy(host);
    return injected.map(({ fault, host, other, fromMs, doneAtMs }) => {
      const member = fault.what.includes('%') ? host.name : null;
      const proxiesHit = fault.hitsProxiesOf?.(host, other).flatMap((each) => proxyBeside.get(each)?.name ?? []);
      return { fault, member, proxiesHit, fromMs, toMs: fault.instant ? doneAtMs : performance.now() };
    });
  }

  /**
   * Restarts an agent, as a service manager would, until it answers. The fault lasts until then, since an agent that is
   * still starting cannot command its Redis.
   */
  private async restartAgent(host: Host): Promise<void> {
    const answers = async (): Promise<unknown> => {
      if (!host.agent?.running) await host.start();
      return host.status();
    };
    await waitFor(`the agent of ${host.name} to start`, answers, this.healWait);
  }

  private async restartProxy(host: Host): Promise<void> {
    const proxy = this.proxyBeside.get(host);
    proxy?.start();
    await proxy?.ready(this.healWait.signal);
  }

  private pause(timeouts: number): Promise<void> {
    return sleep(timeouts * this.setup.failureTimeoutMs, undefined, { signal: this.healWait.signal });
  }
}
