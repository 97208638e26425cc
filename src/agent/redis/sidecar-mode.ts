import { waitForAofRewrite } from '../../adapters/redis/aof.ts';
import type { Steering } from '../../adapters/redis/steering.ts';
import { allowRedisStop, holdRedisStop } from '../../adapters/supervisor/sidecar-pre-stop.ts';
import { SidecarDataCheck } from '../../adapters/supervisor/sidecar-data-check.ts';
import type { BusyRedis } from './busy-redis.ts';
import { endDetour } from './detour.ts';
import type { RedisMode, RedisModeOptions } from './mode.ts';

/** Someone else starts and stops Redis. The agent has only a connection to it, and the data directory. */
export class SidecarMode implements RedisMode {
  readonly isAdopted = false;
  private dataCheck: SidecarDataCheck | null = null;

  constructor(
    private readonly options: RedisModeOptions,
    private readonly steering: Steering,
    private readonly busy: BusyRedis,
  ) {}

  async start(): Promise<void> {
    const { plan, log, othersHoldData } = this.options;
    const { connection } = this.steering;
    await holdRedisStop(plan.settings.dataDir);
    connection.open();
    this.dataCheck = new SidecarDataCheck({ plan, log, othersHoldData, isDown: () => connection.isDown });
  }

  kill(): void {
    this.busy.endWithoutSave();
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
