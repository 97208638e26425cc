import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describeError, errorCode } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { agentPath } from '../data-dir/paths.ts';
import { moveAside } from '../data-dir/set-aside.ts';
import { dataFilesOf } from './data-files.ts';
import { filesToSetAside, onlyCopyAdvice } from './damaged-data.ts';
import { checkDataFiles, type DataFileCondition } from './data-file-check.ts';
import { newerDataRemedy, writerOfData } from './newer-data.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';

const TICK_MS = 1000;
/** The files are checked only after Redis has been down for this many ticks, so that a plain restart reads no data. */
const MIN_DOWN_TICKS = 3;

export interface SidecarDataCheckOptions {
  readonly plan: RedisPlan;
  readonly log: Logger;
  /** Redis's port refuses connections. */
  readonly isDown: () => boolean;
  readonly othersHoldData: () => boolean;
}

/**
 * Sets damaged data files aside in sidecar mode. There the agent sees neither Redis's exit nor its output, so it checks
 * the files itself when Redis stays down.
 */
export class SidecarDataCheck {
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private readonly repeats = new LogRateLimiter(10 * 60_000);
  private downTicks = 0;
  private running: AbortController | null = null;
  private last: { readonly fingerprint: string; readonly condition: DataFileCondition } | null = null;

  constructor(private readonly options: SidecarDataCheckOptions) {}

  close(): void {
    clearInterval(this.timer);
    this.running?.abort();
  }

  private tick(): void {
    this.downTicks = this.options.isDown() ? this.downTicks + 1 : 0;
    if (this.downTicks < MIN_DOWN_TICKS || this.running) return;
    const running = (this.running = new AbortController());
    this.attempt(running.signal)
      .catch((error: unknown) => {
        if (!running.signal.aborted)
          this.logUnlessRepeated('warn', `Cannot look after Redis's data files: ${describeError(error)}.`);
      })
      .finally(() => (this.running = null));
  }

  private async attempt(signal: AbortSignal): Promise<void> {
    const { plan, log, othersHoldData } = this.options;
    const { dataDir, redisPort } = plan.settings;
    // Without the configuration that `prestart` leaves, it is unknown which files Redis loads.
    if (!existsSync(agentPath(dataDir, 'inheritedConf'))) return;
    const fingerprint = fingerprintOf(plan);
    if (this.last?.fingerprint !== fingerprint)
      this.last = { fingerprint, condition: await checkDataFiles(dataFilesOf(plan), signal) };
    if (this.last.condition === 'unknown') {
      this.logUnlessRepeated(
        'warn',
        'Redis stays down, and no redis-check-aof or redis-check-rdb here can judge its files.',
      );
    }
    if (this.last.condition !== 'damaged') return this.nameWriter();
    if (!othersHoldData()) return this.logUnlessRepeated('error', onlyCopyAdvice(plan));

    // Redis opens its port before its data files. So while the agent holds the port, no Redis can be using them.
    const guard = createServer((socket) => socket.destroy());
    try {
      await once(guard.listen({ host: plan.localHost, port: redisPort }), 'listening');
      if (fingerprintOf(plan) !== fingerprint) return;
      const folder = await moveAside(dataDir, filesToSetAside(plan), 'damaged');
      log.warn(`Redis cannot load its data, and other members hold it. Moved the files to ${folder}, to resync.`);
    } catch (error) {
      if (errorCode(error) !== 'EADDRINUSE') throw error;
    } finally {
      guard.close();
    }
  }

  /** The agent cannot see which version Redis's container has, so it only says which one the files need. */
  private nameWriter(): void {
    const writer = writerOfData(this.options.plan);
    if (writer === null) return;
    this.logUnlessRepeated(
      'warn',
      `Redis stays down, and its data files are left as they are. If its log says "Can't handle RDB format version", it is too old for them. ${newerDataRemedy(writer)}`,
    );
  }

  private logUnlessRepeated(level: 'warn' | 'error', message: string): void {
    if (this.repeats.admit(message)) this.options.log[level](message);
  }
}

/** A value that changes whenever one of the data files does. */
function fingerprintOf(plan: RedisPlan): string {
  const paths = filesToSetAside(plan).flatMap((path) =>
    statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : path,
  );
  return JSON.stringify(paths.map((path) => [path, statSync(path).size, statSync(path).mtimeMs]));
}
