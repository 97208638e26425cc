import { setTimeout as sleep } from 'node:timers/promises';
import { describeError } from '../../../base/errors.ts';
import type { Group } from '../../lab/group.ts';
import type { Host } from '../../lab/host.ts';
import { waitFor, type WaitOptions } from '../../lab/wait.ts';
import type { Arena, AtRest, Member, RoundKeys, Struck } from '../arena.ts';
import type { Setup } from '../report.ts';
import { WRONG_SECRET } from './faults.ts';
import { planRound } from './plan.ts';

/** Well past the longest wait that an agent may choose, which is 30 s for absent members. */
const HEAL_TIMEOUT_MS = 90_000;

/** A group of the lab, to whose processes, disks, network and store anything may be done. */
export class LocalArena implements Arena {
  readonly members: readonly Member[];
  readonly patience: WaitOptions;

  constructor(
    private readonly group: Group,
    private readonly setup: Setup,
    signal: AbortSignal,
  ) {
    this.members = group.hosts;
    this.patience = { timeoutMs: HEAL_TIMEOUT_MS, signal };
  }

  async prepare(round: number): Promise<RoundKeys> {
    return { key: `writes:${round}`, earlier: Array.from({ length: round - 1 }, (_, at) => `writes:${at + 1}`) };
  }

  settle(): Promise<AtRest> {
    return this.group.settled(undefined, this.patience);
  }

  log(sinceMs: number): string {
    return this.group.journal.text(undefined, sinceMs);
  }

  async strike(round: number, { primary, replicas }: AtRest): Promise<Struck[]> {
    const { group, setup } = this;
    const { blows, hold } = planRound(setup.seed, round, setup.faults, setup.members.length);
    const hosts = [primary, ...replicas].map(({ name }) => group.host(name));
    const hostAt = (place: number): Host => hosts[place % hosts.length] ?? group.host(primary.name);
    const dealt = await Promise.all(
      blows.map(async ({ fault, place, after }) => {
        await this.pause(after);
        const [host, fromMs] = [hostAt(place), performance.now()];
        try {
          await fault.strike(group, host, hostAt(place + 1));
        } catch (error) {
          // Such as a command whose connection the agent closed, for a demotion that the other fault caused.
          group.journal.add('lab', `>>> ${fault.what.replace('%', host.name)} failed: ${describeError(error)}`);
        }
        return { fault, host, fromMs, doneAtMs: performance.now() };
      }),
    );
    await this.pause(hold);

    await group.heal();
    for (const { fault, host } of dealt) if (fault.kind === 'freeze') host.thaw();
    for (const { fault, host } of dealt) if (fault === WRONG_SECRET) await host.stop();
    await Promise.all(hosts.map(async (host) => (host.agent?.running ? undefined : this.revive(host))));
    return dealt.map(({ fault, host, fromMs, doneAtMs }) => {
      const member = fault.what.includes('%') ? host.name : null;
      return { fault, member, fromMs, toMs: fault.instant ? doneAtMs : performance.now() };
    });
  }

  /** As a service manager would, until the agent answers: one that is still starting cannot command its Redis yet. */
  private async revive(host: Host): Promise<void> {
    const answers = async (): Promise<unknown> => {
      if (!host.agent?.running) await host.start();
      return host.status();
    };
    await waitFor(`the agent of ${host.name} to start`, answers, this.patience);
  }

  private pause(timeouts: number): Promise<void> {
    return sleep(timeouts * this.setup.failureTimeoutMs, undefined, { signal: this.patience.signal });
  }
}
