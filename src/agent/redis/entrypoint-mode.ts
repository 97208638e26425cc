import { setTimeout as sleep } from 'node:timers/promises';
import { dropAccepted } from '../../adapters/redis-conf/group-settings-file.ts';
import type { Steering } from '../../adapters/redis/steering.ts';
import { Supervisor } from '../../adapters/supervisor/supervisor.ts';
import type { UserError } from '../../base/errors.ts';
import { endDetour } from './detour.ts';
import type { RedisMode, RedisModeOptions } from './mode.ts';

/** How long a restart waits to see whether the others elect a new primary, in failure timeouts. */
const FAILOVER_WAIT_TIMEOUTS = 2;
const POLL_MS = 10;

/** The agent starts Redis, restarts it when it exits, and stops it. */
export class EntrypointMode implements RedisMode {
  private readonly supervisor: Supervisor;

  constructor(
    private readonly options: RedisModeOptions,
    private readonly steering: Steering,
  ) {
    const { connection } = steering;
    this.supervisor = new Supervisor({
      plan: options.plan,
      log: options.log,
      preStart: options.beforeFirstStart,
      onStart: () => connection.open(),
      onExit: (reason) => connection.exited(reason),
      onFatal: (error) => void this.onCannotStart(error),
      othersHoldData: async () => options.othersHoldData(),
      beforeRestart: () => this.beforeRestart(),
      shutdownNoSave: () => connection.ask([['SHUTDOWN', 'NOSAVE']]),
    });
  }

  get isAdopted(): boolean {
    return this.supervisor.isAdopted;
  }

  start(): Promise<void> {
    return this.supervisor.start();
  }

  kill(): void {
    this.supervisor.kill();
  }

  async stop(saved: boolean, whenFilesAreFinal: () => Promise<void>): Promise<void> {
    await endDetour(this.steering, this.options.plan);
    await this.supervisor.stop({ saved });
    await whenFilesAreFinal();
  }

  release(): void {
    this.supervisor.release();
  }

  /**
   * After a primary's Redis has crashed, the agent listens on its addresses and forwards clients to the new primary. If
   * that primary serves, the restart waits until clients' addresses have followed, since Redis needs the addresses
   * back.
   */
  private async beforeRestart(): Promise<void> {
    const { detour } = this.steering;
    const { othersServe, othersNeedRedis, plan } = this.options;
    const deadlineMs = performance.now() + FAILOVER_WAIT_TIMEOUTS * plan.settings.failureTimeoutMs;
    const isFailingOver = (): boolean => !othersServe() && !othersNeedRedis() && performance.now() < deadlineMs;
    while (detour?.standInMs && isFailingOver()) await sleep(POLL_MS);
    if (detour?.standInMs && othersServe()) await sleep(detour.standInMs);
    detour?.endStandIn();
  }

  /**
   * A group setting may be why Redis cannot start. The local copies are dropped, since `config unset` cannot reach an
   * agent that has exited.
   */
  private async onCannotStart(error: UserError): Promise<void> {
    const { plan, log, onFatal } = this.options;
    const dropped = await dropAccepted(plan.settings.dataDir).catch(() => []);
    if (dropped.length > 0)
      log.warn(`The next start goes without the group's ${dropped.join(', ')}, and then tries each.`);
    onFatal(error);
  }
}
