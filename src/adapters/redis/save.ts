import { setTimeout as sleep } from 'node:timers/promises';
import { configValue, describeReply, infoField, throwIfRefused, type RedisCommand, type RedisReply } from './client.ts';
import type { RedisConnection } from './connection.ts';

const SAVE_TIMEOUT_MS = 30 * 60_000;
const TEMPORARY_REFUSAL = /in progress|child process|^LOADING|^BUSY/;

/** With `replica-serve-stale-data no`, a parked Redis refuses even to save. */
const SAVE_WHILE_STALE: readonly RedisCommand[] = [
  ['CONFIG', 'SET', 'replica-serve-stale-data', 'yes'],
  ['BGSAVE'],
  ['CONFIG', 'SET', 'replica-serve-stale-data', 'no'],
];

/**
 * Has Redis write a snapshot of what it holds now, and gives the file's name. A save that is already running lacks the
 * latest writes, so this waits for it to end and then starts another.
 */
export async function saveSnapshot(connection: RedisConnection, timeoutMs = SAVE_TIMEOUT_MS): Promise<string> {
  const startedAtMs = performance.now();
  const deadline = AbortSignal.timeout(timeoutMs);
  const expired = new Promise<never>((_, reject) => {
    deadline.onabort = () => reject(new Error(`Redis did not finish saving within ${timeoutMs / 1000} s`));
  });
  const ask = (...commands: RedisCommand[]): Promise<readonly RedisReply[]> =>
    Promise.race([connection.ask(commands), expired]);
  const wait = (): Promise<void> =>
    Promise.race([sleep(Math.min(200, 5 + (performance.now() - startedAtMs) / 10)), expired]);

  const [before] = await ask(['INFO', 'server']);
  for (;;) {
    let [reply] = await ask(['BGSAVE']);
    if (reply instanceof Error && reply.message.startsWith('MASTERDOWN')) [, reply] = await ask(...SAVE_WHILE_STALE);
    if (!(reply instanceof Error)) break;
    if (!TEMPORARY_REFUSAL.test(reply.message)) throw new Error(`Redis refuses to save: ${describeReply(reply)}`);
    await wait();
  }
  for (;;) {
    await wait();
    const replies = await ask(['INFO'], ['CONFIG', 'GET', 'dbfilename']);
    throwIfRefused(replies);
    const info = replies[0] as string;
    if (infoField(info, 'run_id') !== infoField(String(before), 'run_id')) throw new Error('Redis has restarted');
    if (infoField(info, 'rdb_bgsave_in_progress') === '1') continue;
    if (infoField(info, 'rdb_last_bgsave_status') === 'ok') return configValue(replies[1]);
    throw new Error('Redis could not write its snapshot; its own log says why');
  }
}
