import { waitForAofRewrite } from '../../adapters/redis/aof.ts';
import type { Steering } from '../../adapters/redis/steering.ts';
import { allowRedisStop, holdRedisStop } from '../../adapters/supervisor/sidecar-pre-stop.ts';
import { SidecarDataCheck } from '../../adapters/supervisor/sidecar-data-check.ts';
import { RestartRequest } from '../../adapters/supervisor/sidecar-restart.ts';
import { dropRewrittenModules } from '../../adapters/supervisor/sidecar-start.ts';
import { describeError } from '../../base/errors.ts';
import type { BusyRedis } from './busy-redis.ts';
import { endDetour } from './detour.ts';
import type { RedisMode, RedisModeOptions } from './mode.ts';

/** Someone else starts and stops Redis. The agent has only a connection to it, and the data directory. */
export class SidecarMode implements RedisMode {
  readonly isAdopted = false;
  private dataCheck: SidecarDataCheck | null = null;
  private readonly restartRequest: RestartRequest | null;
  private isDown = false;

  constructor(
    private readonly options: RedisModeOptions,
    private readonly steering: Steering,
    private readonly busy: BusyRedis,
  ) {
    const { restartFile } = options.plan.settings;
    this.restartRequest = restartFile === undefined ? null : new RestartRequest(restartFile, options.log);
  }

  async start(): Promise<void> {
    const { plan, log, othersHoldData } = this.options;
    const { connection } = this.steering;
    await holdRedisStop(plan.settings.dataDir);
    connection.open();
    this.dataCheck = new SidecarDataCheck({ plan, log, othersHoldData, isDown: () => connection.isDown });
  }

  /** A frozen Redis is sent no SHUTDOWN, which would wait in its socket and run whenever it woke up. */
  kill(hearsCommands: boolean): void {
    if (hearsCommands) this.busy.endWithoutSave();
    this.restartRequest?.place();
  }

  /** A Redis that answers again is spared, since it may be syncing by the time that the probe runs. */
  onAnswer(): void {
    this.isDown = false;
    this.restartRequest?.withdraw();
  }

  onDown(): void {
    const { plan, log } = this.options;
    if (this.isDown) return;
    this.isDown = true;
    this.restartRequest?.withdraw();
    dropRewrittenModules(plan.settings.dataDir).catch((error: unknown) => {
      log.warn(`Cannot check redis.conf for modules that it loads twice: ${describeError(error)}.`);
    });
  }

  /** Marks the handover as done, which lets Redis's own stop go ahead. */
  async stop(_saved: boolean, whenFilesAreFinal: () => Promise<void>): Promise<void> {
    const { plan } = this.options;
    this.release();
    await endDetour(this.steering, plan);
    // Redis ignores a SIGTERM while it writes its first append-only file, and whoever stops it sends only one.
    await waitForAofRewrite(this.steering.connection, plan.settings.stopTimeoutMs);
    await whenFilesAreFinal();
    await allowRedisStop(plan.settings.dataDir);
  }

  release(): void {
    this.dataCheck?.close();
  }
}
