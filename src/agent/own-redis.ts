import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, type UserError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { Repeats } from '../base/repeats.ts';
import type { CleanStop, Observation } from '../core/io.ts';
import { FENCED, type Endpoint, type FilesAtStart } from '../core/model/redis.ts';
import type { MemberStatus } from '../core/model/status.ts';
import { agentDir } from '../adapters/data-dir/paths.ts';
import { keepCopy } from '../adapters/data-dir/set-aside.ts';
import { dropAccepted, readAccepted } from '../adapters/redis-conf/group-settings-file.ts';
import { outwaitAof } from '../adapters/redis/aof.ts';
import { Backlog } from '../adapters/redis/backlog.ts';
import { LONGEST_WIND_DOWN_MS } from '../adapters/redis/forwarder.ts';
import type { RedisCommand } from '../adapters/redis/client.ts';
import type { RedisServerInfo } from '../adapters/redis/handshake.ts';
import { END_WITHOUT_SAVE, rescue, STOP_SCRIPT } from '../adapters/redis/rescue.ts';
import { saveSnapshot } from '../adapters/redis/save.ts';
import { Steering } from '../adapters/redis/steering.ts';
import type { DetourOptions } from '../adapters/redis/detour.ts';
import { tuneUnprepared } from '../adapters/redis/unprepared.ts';
import { keyringOf } from '../config/credentials/keyring.ts';
import { Upkeep } from '../features/rotation/upkeep.ts';
import { sourceLinkOf } from '../adapters/redis/source-link.ts';
import { checkFiles, noteCleanStop } from '../adapters/supervisor/clean-stop.ts';
import { markHandedOver, markHandoverPending } from '../adapters/supervisor/handover.ts';
import { isLoopback, type RedisPlan } from '../adapters/redis-conf/plan.ts';
import { Salvage } from '../adapters/supervisor/salvage.ts';
import { Supervisor } from '../adapters/supervisor/supervisor.ts';
import { lastOf } from '../adapters/redis-conf/user-conf.ts';

export interface OwnRedisOptions {
  readonly plan: RedisPlan;
  readonly announce: Endpoint;
  readonly log: Logger;
  readonly observe: (observation: Observation) => void;
  readonly preStart: () => Promise<void>;
  readonly othersHoldData: () => boolean;
  /** Another member takes writes, and does not need this one for that. */
  readonly othersServe: () => boolean;
  /** This Redis cannot be started, or cannot be managed. */
  readonly onFatal: (error: UserError) => void;
}

/** This member's Redis, in either mode: supervised, or started by someone else. */
export class OwnRedis {
  readonly steering: Steering;
  readonly backlog: Backlog;
  private readonly supervisor: Supervisor | null = null;
  private readonly upkeep: Upkeep;
  private readonly repeats = new Repeats();
  private salvage: Salvage | null = null;
  private hasWorked = false;
  private savedAtMs: number | null = null;

  constructor(private readonly options: OwnRedisOptions) {
    const { plan, log } = options;
    this.steering = new Steering({
      endpoint: { host: plan.localHost, port: plan.settings.redisPort },
      announce: options.announce,
      keyring: keyringOf(plan.settings),
      sourceLink: sourceLinkOf(plan.settings),
      detour: this.detourOptions(),
      observe: options.observe,
      onServer: (server) => this.meet(server),
      filesOf: (server) => this.filesOf(server),
      onConfig: (config) => this.backlog.onConfig(config),
      onRefusal: (error) => this.refused(error),
      onWritersClosed: (count) => this.noteWritersClosed(count),
    });
    this.upkeep = new Upkeep(plan, this.steering.connection, log);
    this.backlog = new Backlog({
      connection: this.steering.connection,
      log,
      containerBytes: plan.program.length > 0 ? (process.constrainedMemory() ?? 0) : 0,
      isUsersOwn: () =>
        lastOf(plan.directives, 'repl-backlog-size') !== undefined ||
        readAccepted(plan.settings.dataDir).has('repl-backlog-size'),
    });
    if (plan.program.length === 0) return;

    const { connection } = this.steering;
    this.supervisor = new Supervisor({
      plan,
      log,
      preStart: options.preStart,
      onStart: () => connection.open(),
      onExit: (reason) => connection.exited(reason),
      onFatal: (error) => void this.cannotStart(error),
      othersHoldData: async () => options.othersHoldData(),
      giveWay: () => this.beforeRestart(),
      shutdownNoSave: () => connection.ask([['SHUTDOWN', 'NOSAVE']]),
    });
  }

  async start(): Promise<void> {
    if (this.supervisor) return this.supervisor.start();
    await markHandoverPending(this.options.plan.settings.dataDir);
    this.steering.connection.open();
    this.salvage = new Salvage({ ...this.options, isDown: () => this.steering.connection.isDown });
  }

  followPrimary({ name, primary }: MemberStatus): void {
    const isAnother = primary !== null && primary.name !== name;
    this.steering.leadDetourTo(isAnother ? { host: primary.host, port: primary.redisPort } : null);
  }

  kill(): void {
    if (this.supervisor) this.supervisor.kill();
    else this.rescue(END_WITHOUT_SAVE);
  }

  stopScript(): void {
    this.rescue(STOP_SCRIPT);
  }

  save(): void {
    const startedAtMs = Date.now();
    void failureOf(saveSnapshot(this.steering.connection)).then((failure) => {
      if (failure === null) this.savedAtMs = startedAtMs;
      else this.options.log.error(`Cannot save the data before stopping: ${failure}.`);
      this.options.observe({ kind: 'saved', failure });
    });
  }

  setAside(label: string): void {
    const { plan, log, observe } = this.options;
    const copying = saveSnapshot(this.steering.connection).then(async (file) => {
      log.warn(`Kept a copy of this member's data in ${await keepCopy(plan.settings.dataDir, file, label)}.`);
    });
    void failureOf(copying).then((failure) => observe({ kind: 'setAside', failure }));
  }

  /** The last resort of an agent that can no longer keep a lease. */
  async fence(): Promise<void> {
    void this.steering.detour?.end();
    await this.steering.connection.ask([['CONFIG', 'SET', 'min-replicas-to-write', FENCED]]);
  }

  /** Ends a supervised Redis, or lets a sidecar's stop. `clean` is set where the state file vouches for the data. */
  async stop(saved: boolean, clean: CleanStop | null): Promise<void> {
    const { plan, log } = this.options;
    this.upkeep.close();
    this.salvage?.close();
    await this.endDetour();
    if (this.supervisor) await this.supervisor.stop({ saved });
    // Whoever stops a sidecar's Redis signals it only once.
    else await outwaitAof(this.steering.connection, plan.settings.stopTimeoutMs);
    if (clean) {
      await noteCleanStop(plan, clean, this.savedAtMs).catch((error: unknown) => {
        log.warn(`Cannot note which files this stop has left: ${describeError(error)}.`);
      });
    }
    if (!this.supervisor) await markHandedOver(plan.settings.dataDir);
    this.steering.connection.close();
  }

  /** Leaves Redis as it is, for the next agent. */
  async detach(): Promise<void> {
    this.upkeep.close();
    this.salvage?.close();
    this.supervisor?.release();
    await this.endDetour();
    this.steering.connection.close();
  }

  /** While another member serves, this Redis can wait until clients' addresses have left it. */
  private async beforeRestart(): Promise<void> {
    const { detour } = this.steering;
    if (detour?.standInMs && this.options.othersServe()) await sleep(detour.standInMs);
    detour?.endStandIn();
  }

  /** If Redis does not answer in time, the next agent sees to it. */
  private async endDetour(): Promise<void> {
    const patienceMs = Math.min(LONGEST_WIND_DOWN_MS, this.options.plan.settings.stopTimeoutMs / 4);
    await Promise.race([this.steering.detour?.end(), sleep(patienceMs, undefined, { ref: false })]);
  }

  /** The agent must keep its own way to Redis, so that has to be loopback, and the clients' way another. */
  private detourOptions(): DetourOptions | undefined {
    const { plan, announce, log } = this.options;
    const { localHost, binds, settings } = plan;
    if (!isLoopback(localHost) || isLoopback(announce.host)) return undefined;
    const onFailure = (reason: string): void => {
      if (this.repeats.isNews('bind'))
        log.error(`Redis listens on loopback only, and cannot get its addresses back: ${reason}.`);
    };
    const local = { host: localHost, port: settings.redisPort };
    return { local, binds, durationMs: settings.addressDelayMs, supervised: plan.program.length > 0, onFailure };
  }

  private noteWritersClosed(count: number): void {
    if (!this.repeats.isNews('writers')) return;
    this.options.log.info(
      `Disconnected ${count} of Redis's clients for writing to a member that takes no writes, so that they look for the primary again.`,
    );
  }

  /** Redis runs on the generated configuration. Its container may mount the data directory elsewhere. */
  private isPrepared({ configFile }: RedisServerInfo): boolean {
    return this.supervisor !== null || configFile.endsWith(`${agentDir('/')}/redis.conf`);
  }

  /** Only the generated configuration tells which files Redis loads. */
  private filesOf(server: RedisServerInfo): FilesAtStart | null {
    try {
      if (this.isPrepared(server)) return checkFiles(this.options.plan, server.appendOnly);
    } catch (error) {
      this.options.log.warn(`Cannot compare Redis's files with those of its last stop: ${describeError(error)}.`);
    }
    return null;
  }

  private rescue(commands: readonly RedisCommand[]): void {
    const { localHost: host, settings } = this.options.plan;
    rescue({ host, port: settings.redisPort }, keyringOf(settings).current, commands).catch((error: unknown) => {
      if (this.repeats.isNews('rescue')) this.options.log.warn(`Cannot reach the busy Redis: ${describeError(error)}`);
    });
  }

  private meet(server: RedisServerInfo): void {
    const { log, observe } = this.options;
    this.hasWorked = true;
    observe({ kind: 'redisUp' });
    log.info({ version: server.version, runId: server.runId }, 'Connected to Redis.');
    const isPrepared = this.isPrepared(server);
    this.backlog.onServer();
    this.upkeep.meet(isPrepared);
    // On Redis 6.2 any `bind` ends protected mode, which is all that guards a Redis without a password.
    const mayNeedProtectedMode =
      server.version.startsWith('6.') && this.options.plan.settings.redisPassword === undefined;
    this.steering.detour?.onServer(isPrepared && !mayNeedProtectedMode);
    if (isPrepared) return;
    tuneUnprepared(this.steering.connection, log).catch((error: unknown) => {
      log.warn(`Cannot apply the replication defaults: ${describeError(error)}.`);
    });
  }

  /** The agent exits, so `config unset` could never reach it if one of the group's settings is the cause. */
  private async cannotStart(error: UserError): Promise<void> {
    const { plan, log, onFatal } = this.options;
    const dropped = await dropAccepted(plan.settings.dataDir).catch(() => []);
    if (dropped.length > 0)
      log.warn(`The next start goes without the group's ${dropped.join(', ')}, and then tries each.`);
    onFatal(error);
  }

  /** To exit would stop a Redis that may be serving. So the agent stays, and reports the refusal. */
  private refused(error: UserError): void {
    if (!this.hasWorked && !this.supervisor?.isAdopted) this.options.onFatal(error);
    else if (this.repeats.isNews(error.message)) this.options.log.error(describeError(error));
  }
}

function failureOf(work: Promise<unknown>): Promise<string | null> {
  return work.then(() => null, describeError);
}
