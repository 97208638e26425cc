/**
 * The state of Redis's append-only file (AOF). Redis ignores SIGTERM and refuses SHUTDOWN while it writes its first
 * AOF, which it does after `appendonly yes` and after every full sync. INFO does not distinguish that first write from
 * a later rewrite, so every rewrite is treated as the first.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { infoField } from './client.ts';
import type { RedisConnection } from './connection.ts';

const POLL_MS = 20;

/** The wait ends if Redis does not answer INFO within this time. */
const REPLY_TIMEOUT_MS = 2000;

/**
 * Whether `appendonly` is on. INFO has `aof_current_size` only then. `aof_enabled` would not do: it is 0 while Redis
 * loads its files or a full sync.
 */
export function keepsAof(info: string): boolean {
  return infoField(info, 'aof_current_size') !== '';
}

/** Whether the AOF is sure to hold all of the data. During a rewrite it is not, as that may be the first one. */
export function isAofWhole(info: string): boolean {
  const works = ['aof_last_bgrewrite_status', 'aof_last_write_status'].every((name) => infoField(info, name) === 'ok');
  return keepsAof(info) && works && !isWritingAof(info);
}

/** Whether Redis is rewriting its AOF, or is about to. False after a failed rewrite, as Redis may never succeed. */
export function isWritingAof(info: string): boolean {
  const signs = ['aof_rewrite_in_progress', 'aof_rewrite_scheduled', 'master_sync_in_progress'];
  const hasFailed = infoField(info, 'aof_last_bgrewrite_status') === 'err';
  return keepsAof(info) && !hasFailed && signs.some((sign) => infoField(info, sign) === '1');
}

/** Returns once Redis would obey a SIGTERM, or after `timeoutMs`. */
export async function waitForAofRewrite(connection: RedisConnection, timeoutMs: number): Promise<void> {
  for (const deadlineMs = performance.now() + timeoutMs; performance.now() < deadlineMs; await sleep(POLL_MS)) {
    const asked = connection.ask([['INFO']]).catch(() => []);
    const [info] = await Promise.race([asked, sleep(REPLY_TIMEOUT_MS, [], { ref: false })]);
    if (typeof info !== 'string' || !isWritingAof(info)) return;
  }
}
