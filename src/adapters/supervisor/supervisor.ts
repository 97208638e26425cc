import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, type UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { makeAgentDir } from '../data-dir/paths.ts';
import { moveAside } from '../data-dir/set-aside.ts';
import { signalGroup } from '../../base/child-process.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import { formatDuration } from '../../config/kinds.ts';
import { seedAof } from './data-files.ts';
import { filesToSetAside, logfileTail, onlyCopyAdvice, READY, showsDamage, startFailure } from './diagnosis.ts';
import { findOrphan, forgetProcess, noteProcess } from './orphan.ts';
import { RedisOutput, writeToStdout } from './output.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { checkPort, checkProgram } from './preflight.ts';
import { prepareRedis, writeConf } from './prepare.ts';
import { adoptRedis, spawnRedis, type Exit, type RedisProcess } from './redis-process.ts';

/** The waits before restarts in a row. The last is repeated. */
const BACKOFF_MS = [100, 100, 250, 500, 1000, 2000, 5000];

/** A run this long starts the backoff afresh. */
const STEADY_MS = 10_000;

/** For the last of Redis's output to arrive. */
const LAST_WORDS_MS = 30;

/** For Redis to obey SHUTDOWN, or to die of SIGKILL. */
const PROMPT_EXIT_MS = 2000;

/** Redis drops a SIGTERM that comes while it writes its first AOF. */
const SIGNAL_AGAIN_MS = 1000;

export interface SupervisorOptions {
  readonly plan: RedisPlan;
  readonly log: Logger;
  /** Runs before the first start, once the program and the port are known to be good. Not for an adopted Redis. */
  readonly preStart?: () => Promise<void>;
  /** A Redis process now exists. It may not be listening yet. */
  readonly onStart: () => void;
  readonly onExit: (reason: string) => void;
  /** Redis cannot start at all, and will not be tried again. */
  readonly onFatal: (error: UserError) => void;
  /** Whether a damaged data file may be set aside. */
  readonly othersHoldData: () => Promise<boolean>;
  /** Resolves when a restart is in no failover's way. */
  readonly giveWay?: () => Promise<void>;
  /** Sends SHUTDOWN NOSAVE. */
  readonly shutdownNoSave?: () => Promise<unknown>;
  /** Gets Redis's output. By default it goes to standard output. */
  readonly onOutput?: (line: string) => void;
}

/** The one owner of the Redis process in entrypoint mode. */
export class Supervisor {
  private readonly output: RedisOutput;
  private readonly ending = new AbortController();
  private redis: RedisProcess | null = null;
  private restarts = 0;
  /** Redis has run under this configuration, so a later failure may pass. */
  private hasWorked = false;
  private hasAdvised = false;
  private isReleased = false;
  private adoptedPid: number | undefined;

  constructor(private readonly options: SupervisorOptions) {
    const { plan, onOutput = writeToStdout } = options;
    this.output = new RedisOutput(plan.settings.dataDir, (line) => {
      this.hasWorked ||= READY.test(line);
      onOutput(line);
    });
    keyringOf(plan.settings).onChange(() => this.note());
  }

  get pid(): number | undefined {
    return this.redis?.pid;
  }

  /** The present Redis was started by an earlier agent, and may be serving. */
  get isAdopted(): boolean {
    return this.pid !== undefined && this.pid === this.adoptedPid;
  }

  /** Adopts the Redis that a killed agent left, or starts one. The data directory must be locked. */
  async start(): Promise<void> {
    const { plan, log, preStart } = this.options;
    const orphan = findOrphan(plan);
    if (!orphan) {
      checkProgram(plan);
      await checkPort(plan);
      await makeAgentDir(plan.settings.dataDir);
      await preStart?.();
      if (this.isEnding()) return;
      await prepareRedis(plan, log);
    }
    await this.output.open();
    if (this.isEnding()) return this.output.close();
    if (!orphan) return this.spawn();
    log.info(`Adopted the Redis (process ${orphan.pid}) that an earlier agent left running.`);
    this.hasWorked = true;
    this.adoptedPid = orphan.pid;
    this.watch(adoptRedis(orphan));
  }

  /** Ends Redis at once. It is then restarted. */
  kill(): void {
    if (this.redis?.pid !== undefined) signalGroup(this.redis.pid, 'SIGKILL');
  }

  /** Ends Redis for good. `saved` says that its data is on disk already. */
  async stop({ saved }: { saved: boolean }): Promise<void> {
    const { plan, log, shutdownNoSave } = this.options;
    const { stopTimeoutMs } = plan.settings;
    this.ending.abort();
    if (this.redis && saved && shutdownNoSave) {
      // Redis closes the connection instead of answering, so only its exit tells.
      shutdownNoSave().catch(() => undefined);
      await this.awaitExit(PROMPT_EXIT_MS);
    }
    for (let leftMs = stopTimeoutMs; leftMs > 0 && this.redis?.pid !== undefined; leftMs -= SIGNAL_AGAIN_MS) {
      signalGroup(this.redis.pid, 'SIGTERM');
      await this.awaitExit(Math.min(leftMs, SIGNAL_AGAIN_MS));
    }
    if (this.redis) log.error(`Redis has not stopped within ${formatDuration(stopTimeoutMs)}, so it is killed.`);
    this.kill();
    await this.awaitExit(PROMPT_EXIT_MS);
    await sleep(LAST_WORDS_MS);
    this.release();
  }

  /** Stops supervising, and leaves a running Redis for the next agent to adopt. */
  release(): void {
    this.isReleased = true;
    this.ending.abort();
    this.redis?.release();
    this.redis = null;
    this.output.close();
  }

  private isEnding(): boolean {
    return this.ending.signal.aborted;
  }

  private async awaitExit(timeoutMs: number): Promise<void> {
    // The process, or the poll of an adopted one, keeps the agent alive meanwhile.
    if (this.redis) await Promise.race([this.redis.exited, sleep(timeoutMs, undefined, { ref: false })]);
  }

  private spawn(): void {
    this.watch(spawnRedis(this.options.plan, this.output));
  }

  private note(): void {
    const { plan, log } = this.options;
    try {
      if (this.pid !== undefined) noteProcess(plan, this.pid);
    } catch (error) {
      log.warn(`Cannot note Redis's process id, so a later agent could not adopt it: ${describeError(error)}.`);
    }
  }

  private watch(redis: RedisProcess): void {
    const { plan, log, onStart, onExit } = this.options;
    const startedMs = performance.now();
    this.redis = redis;
    this.note();
    void redis.exited.then(async (exit) => {
      if (this.isReleased) return;
      // A child that is still saving would otherwise replace the files of the next run.
      this.kill();
      this.redis = null;
      onExit(`Redis ${exit.summary}`);
      // A primary resigns first.
      await new Promise(setImmediate);
      forgetProcess(plan);
      if (performance.now() - startedMs >= STEADY_MS) this.restarts = 0;
      // With a logfile, or a quiet loglevel, the line that says Redis is ready is never seen.
      this.hasWorked ||= !exit.failed;
      if (exit.failed && !(await this.mayRetry(exit, redis.pid))) return;
      while (!this.isEnding() && !this.redis) {
        await this.restart(exit).catch((error: unknown) => log.error(`Cannot restart Redis: ${describeError(error)}`));
      }
    });
    if (redis.pid !== undefined) onStart();
  }

  private async mayRetry(exit: Exit, pid: number | undefined): Promise<boolean> {
    const { plan, onFatal } = this.options;
    await sleep(LAST_WORDS_MS);
    const lines = [...(await logfileTail(plan, pid)), ...this.output.recent];
    if (this.isEnding()) return false;
    if (lines.some((line) => READY.test(line))) return true;
    if (showsDamage(lines)) await this.handleDamage();
    else if (!this.hasWorked) {
      this.release();
      onFatal(startFailure(plan, exit.summary, lines));
    }
    return !this.isEnding();
  }

  private async handleDamage(): Promise<void> {
    const { plan, log, othersHoldData } = this.options;
    const isSafe = await othersHoldData().catch(() => false);
    const files = filesToSetAside(plan);
    if (this.isEnding() || files.length === 0) return;
    if (!isSafe) {
      if (!this.hasAdvised) log.error(onlyCopyAdvice(plan));
      this.hasAdvised = true;
      return;
    }
    try {
      const folder = await moveAside(plan.settings.dataDir, files, 'damaged');
      log.warn(`Redis cannot load its data, and other members hold it. Moved the files to ${folder}, to resync.`);
      this.restarts = 0;
      this.hasAdvised = false;
    } catch (error) {
      log.error(`Cannot set Redis's damaged files aside: ${describeError(error)}.`);
    }
  }

  private async restart(exit: Exit): Promise<void> {
    const { plan, log, giveWay } = this.options;
    const delayMs = BACKOFF_MS[Math.min(this.restarts++, BACKOFF_MS.length - 1)] ?? 0;
    log.warn(`Redis ${exit.summary}. Starting it again in ${formatDuration(delayMs)}.`);
    await sleep(delayMs, undefined, { signal: this.ending.signal }).catch(() => undefined);
    await giveWay?.();
    if (this.isEnding()) return;
    // Undoes a CONFIG REWRITE. If the disk refuses, the arguments still park Redis.
    await writeConf(plan).catch((error: unknown) => log.warn(`Cannot write redis.conf: ${describeError(error)}.`));
    await seedAof(plan, log);
    if (!this.isEnding()) this.spawn();
  }
}
