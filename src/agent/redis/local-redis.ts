import { agentDir } from '../../adapters/data-dir/paths.ts';
import { readAccepted } from '../../adapters/redis-conf/group-settings-file.ts';
import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import { lastOf } from '../../adapters/redis-conf/user-conf.ts';
import { Backlog } from '../../adapters/redis/backlog.ts';
import type { RedisServerInfo } from '../../adapters/redis/handshake.ts';
import { standbySourceCommands } from '../../adapters/redis/standby-source.ts';
import { Steering } from '../../adapters/redis/steering.ts';
import { applyReplicationDefaults } from '../../adapters/redis/replication-defaults.ts';
import { compareWithCleanStop } from '../../adapters/supervisor/clean-stop.ts';
import { describeError, type UserError } from '../../base/errors.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { CleanStop, Observation } from '../../core/io.ts';
import { FENCED, type Endpoint, type FilesAtStart } from '../../core/model/redis.ts';
import type { SavedState } from '../../core/model/saved-state.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { NewRedisProcess } from '../../features/feature.ts';
import { BusyRedis } from './busy-redis.ts';
import { ConfWatch } from './conf-watch.ts';
import { detourOptions, endDetour } from './detour.ts';
import { EntrypointMode } from './entrypoint-mode.ts';
import type { RedisMode, RedisModeOptions } from './mode.ts';
import { SidecarMode } from './sidecar-mode.ts';
import { Snapshots } from './snapshots.ts';
import { undoStandbyPriority } from './standby-priority.ts';

export interface LocalRedisOptions extends RedisModeOptions {
  /** Where other members reach this Redis. */
  readonly announce: Endpoint;
  /** The state file as this agent found it. */
  readonly saved: SavedState | null;
  readonly observe: (observation: Observation) => void;
  readonly onNewProcess: (process: NewRedisProcess) => void;
}

/** This member's Redis. It joins the Redis adapters, and sets up each new Redis process that the agent connects to. */
export class LocalRedis {
  readonly plan: RedisPlan;
  /** Where the agent reaches this Redis. */
  readonly endpoint: Endpoint;
  readonly steering: Steering;
  readonly backlog: Backlog;
  readonly snapshots: Snapshots;
  readonly busy: BusyRedis;
  readonly confWatch: ConfWatch;
  private readonly mode: RedisMode;
  private readonly isSupervised: boolean;
  private readonly repeats = new LogRateLimiter();
  private hasConnected = false;

  constructor(private readonly options: LocalRedisOptions) {
    const { plan, announce, log } = options;
    this.plan = plan;
    this.endpoint = { host: plan.localHost, port: plan.settings.redisPort };
    this.isSupervised = plan.program.length > 0;
    const steering = (this.steering = new Steering({
      endpoint: this.endpoint,
      announce,
      keyring: keyringOf(plan.settings),
      standbySource: standbySourceCommands(plan.settings),
      detour: detourOptions(plan, announce, log),
      observe: (observation) => this.onObservation(observation),
      onServer: (server) => this.onNewProcess(server),
      filesOf: (server) => this.filesOf(server),
      onConfig: (config) => this.backlog.onConfig(config),
      onRefusal: (error) => this.onRefusal(error),
      onWritersClosed: (count) => this.logWritersClosed(count),
    }));
    this.backlog = new Backlog({
      connection: steering.connection,
      log,
      containerBytes: plan.settings.memoryLimitBytes ?? 0,
      isSetByUser: () =>
        lastOf(plan.directives, 'repl-backlog-size') !== undefined ||
        readAccepted(plan.settings.dataDir).has('repl-backlog-size'),
    });
    this.snapshots = new Snapshots(options, steering.connection);
    this.busy = new BusyRedis(plan, log);
    this.confWatch = new ConfWatch(plan.settings, steering.connection, log);
    this.mode = this.isSupervised
      ? new EntrypointMode(options, steering)
      : new SidecarMode(options, steering, this.busy);
  }

  start(): Promise<void> {
    return this.mode.start();
  }

  /** Tells the detour where to forward clients. */
  onStatus({ name, primary }: MemberStatus): void {
    const isAnother = primary !== null && primary.name !== name;
    this.steering.forwardDetourTo(isAnother ? { host: primary.host, port: primary.redisPort } : null);
  }

  kill(hearsCommands: boolean): void {
    this.mode.kill(hearsCommands);
  }

  /** Fences Redis without asking the core. It is for an agent that has crashed, and so can keep no lease. */
  async fence(): Promise<void> {
    void this.steering.detour?.end();
    await this.steering.connection.ask([['CONFIG', 'SET', 'min-replicas-to-write', FENCED]]);
  }

  /** Ends a supervised Redis, or lets a sidecar's Redis stop. `clean` is set if the state file proves the position of the data. */
  async stop(saved: boolean, clean: CleanStop | null): Promise<void> {
    await this.mode.stop(saved, async () => {
      if (clean) await this.snapshots.noteFiles(clean);
    });
    this.steering.connection.close();
  }

  /** Leaves Redis as it is, for the next agent. */
  async detach(): Promise<void> {
    this.mode.release();
    await endDetour(this.steering, this.plan);
    this.steering.connection.close();
  }

  private onObservation(observation: Observation): void {
    this.options.observe(observation);
    if (observation.kind === 'redis') {
      this.mode.onAnswer?.();
      this.confWatch.onView(observation.view.replicaPriority);
    }
    if (observation.kind === 'redisDown') this.mode.onDown?.();
  }

  private onNewProcess(server: RedisServerInfo): void {
    const { log, observe, onNewProcess } = this.options;
    if (!this.hasConnected) this.onFirstConnection();
    this.confWatch.onServer(server.version);
    this.hasConnected = true;
    observe({ kind: 'redisUp' });
    log.info({ version: server.version, runId: server.runId }, 'Connected to Redis.');
    const isPrepared = this.isPrepared(server);
    this.backlog.onServer();
    onNewProcess({ isPrepared });
    // On Redis 6.2 a detour's `bind` would end protected mode, which is all that guards a Redis without a password.
    const mayNeedProtectedMode = server.version.startsWith('6.') && this.plan.settings.redisPassword === undefined;
    this.steering.detour?.onServer(isPrepared && !mayNeedProtectedMode);
    if (isPrepared) return;
    applyReplicationDefaults(this.steering.connection, log).catch((error: unknown) => {
      log.warn(`Cannot apply the replication defaults: ${describeError(error)}.`);
    });
  }

  private onFirstConnection(): void {
    if (this.isSupervised && !this.mode.isAdopted) this.confWatch.skipWarningsOf(this.plan);
    else undoStandbyPriority(this.steering.connection, this.options);
  }

  /**
   * Whether Redis runs on the generated configuration. Only the end of the path is compared, since Redis's container
   * may mount the data directory elsewhere.
   */
  private isPrepared({ configFile }: RedisServerInfo): boolean {
    return this.isSupervised || configFile.endsWith(`${agentDir('/')}/redis.conf`);
  }

  /** Null unless Redis runs on the generated configuration, since only that tells which files it has loaded. */
  private filesOf(server: RedisServerInfo): FilesAtStart | null {
    try {
      if (this.isPrepared(server)) return compareWithCleanStop(this.plan, server.appendOnly);
    } catch (error) {
      this.options.log.warn(`Cannot compare Redis's files with those of its last stop: ${describeError(error)}.`);
    }
    return null;
  }

  /**
   * Redis has turned the agent away. That is fatal only before the first connection to a Redis that was not adopted.
   * Any other Redis may be serving, and an exit would stop it.
   */
  private onRefusal(error: UserError): void {
    if (!this.hasConnected && !this.mode.isAdopted) this.options.onFatal(error);
    else if (this.repeats.admit(error.message)) this.options.log.error(describeError(error));
  }

  private logWritersClosed(count: number): void {
    if (!this.repeats.admit('writers')) return;
    this.options.log.info(
      `Disconnected ${count} of Redis's clients for writing to a member that takes no writes, so that they look for the primary again.`,
    );
  }
}
