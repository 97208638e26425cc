import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describeError, errorCode } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { Repeats } from '../../base/repeats.ts';
import { agentPath } from '../data-dir/paths.ts';
import { moveAside } from '../data-dir/set-aside.ts';
import { dataFilesOf } from './data-files.ts';
import { filesToSetAside, onlyCopyAdvice } from './diagnosis.ts';
import { inspect, type Finding } from './inspection.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';

const TICK_MS = 1000;
/** A Redis that is merely being started again is not worth reading all its data for. */
const PATIENCE_TICKS = 3;

export interface SalvageOptions {
  readonly plan: RedisPlan;
  readonly log: Logger;
  /** Redis's port refuses connections. */
  readonly isDown: () => boolean;
  readonly othersHoldData: () => boolean;
}

/** Sidecar mode sees neither Redis's exit nor its output, so when Redis stays down, this looks at the files. */
export class Salvage {
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private readonly repeats = new Repeats(10 * 60_000);
  private downTicks = 0;
  private running: AbortController | null = null;
  private last: { readonly stamp: string; readonly finding: Finding } | null = null;

  constructor(private readonly options: SalvageOptions) {}

  close(): void {
    clearInterval(this.timer);
    this.running?.abort();
  }

  private tick(): void {
    this.downTicks = this.options.isDown() ? this.downTicks + 1 : 0;
    if (this.downTicks < PATIENCE_TICKS || this.running) return;
    const running = (this.running = new AbortController());
    this.attempt(running.signal)
      .catch((error: unknown) => {
        if (!running.signal.aborted) this.say('warn', `Cannot look after Redis's data files: ${describeError(error)}.`);
      })
      .finally(() => (this.running = null));
  }

  private async attempt(signal: AbortSignal): Promise<void> {
    const { plan, log, othersHoldData } = this.options;
    const { dataDir, redisPort } = plan.settings;
    // Only `prestart` can tell which files Redis loads.
    if (!existsSync(agentPath(dataDir, 'inheritedConf'))) return;
    const stamp = stampOf(plan);
    if (this.last?.stamp !== stamp) this.last = { stamp, finding: await inspect(dataFilesOf(plan), signal) };
    if (this.last.finding === 'unknown') {
      this.say('warn', 'Redis stays down, and no redis-check-aof or redis-check-rdb here can judge its files.');
    }
    if (this.last.finding !== 'damaged') return;
    if (!othersHoldData()) return this.say('error', onlyCopyAdvice(plan));

    // Redis opens its port before its data. While the port is held here, no Redis can be using the files.
    const guard = createServer((socket) => socket.destroy());
    try {
      await once(guard.listen({ host: plan.localHost, port: redisPort }), 'listening');
      if (stampOf(plan) !== stamp) return;
      const folder = await moveAside(dataDir, filesToSetAside(plan), 'damaged');
      log.warn(`Redis cannot load its data, and other members hold it. Moved the files to ${folder}, to resync.`);
    } catch (error) {
      if (errorCode(error) !== 'EADDRINUSE') throw error;
    } finally {
      guard.close();
    }
  }

  private say(level: 'warn' | 'error', message: string): void {
    if (this.repeats.isNews(message)) this.options.log[level](message);
  }
}

/** Changes whenever one of the data files does. */
function stampOf(plan: RedisPlan): string {
  const paths = filesToSetAside(plan).flatMap((path) =>
    statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : path,
  );
  return JSON.stringify(paths.map((path) => [path, statSync(path).size, statSync(path).mtimeMs]));
}
