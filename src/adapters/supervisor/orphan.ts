/** Finds the Redis that a killed agent left running. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync, realpathSync, unlinkSync, writeFileSync } from 'node:fs';
import * as z from 'zod';
import { UserError } from '../../base/errors.ts';
import { agentPath } from '../data-dir/paths.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';

const FORMAT = 1;

const noteSchema = z.looseObject({
  format: z.number(),
  pid: z.number().int().min(2),
  birth: z.string(),
  dataDir: z.string(),
  access: z.string(),
});

/** What tells a process from a later one with the same id. Null once it has exited, reaped or not. */
function birthOf(pid: number): string | null {
  try {
    if (process.platform !== 'linux') {
      const options = { encoding: 'utf8', timeout: 2000, env: { LC_ALL: 'C', TZ: 'UTC' } } as const;
      return execFileSync('/bin/ps', ['-o', 'lstart=', '-p', String(pid)], options).trim() || null;
    }
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, threads, startTicks] = [fields[0], fields[17], fields[19]];
    // The port stays open until the last thread has gone.
    if (state === 'Z' && Number(threads) <= 1) return null;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}:${startTicks}`;
  } catch {
    return null;
  }
}

/** Stands for all that the agent needs to reach Redis: one value for each of its passwords, the newest first. */
function accessOf({ settings, localHost }: RedisPlan, birth: string): string[] {
  const { login, tls } = keyringOf(settings).current;
  return (login.passwords.length > 0 ? login.passwords : [null]).map((password) => {
    const parts = [birth, localHost, settings.redisPort, password, login.user, tls !== null];
    return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  });
}

/** Synchronous, to leave the least time in which a killed agent would leave an unknown Redis. */
export function noteProcess(plan: RedisPlan, pid: number): void {
  const { dataDir } = plan.settings;
  const birth = birthOf(pid);
  if (birth === null) return;
  const note = { format: FORMAT, pid, birth, dataDir: realpathSync(dataDir), access: accessOf(plan, birth)[0] };
  writeFileSync(agentPath(dataDir, 'redisProcess'), `${JSON.stringify(note)}\n`, { mode: 0o600 });
}

export function forgetProcess({ settings }: RedisPlan): void {
  try {
    unlinkSync(agentPath(settings.dataDir, 'redisProcess'));
  } catch {
    // A note that stays is harmless: it no longer matches any process.
  }
}

export interface Orphan {
  readonly pid: number;
  isAlive(): boolean;
}

function readNote(dataDir: string): z.infer<typeof noteSchema> | null {
  try {
    return noteSchema.parse(JSON.parse(readFileSync(agentPath(dataDir, 'redisProcess'), 'utf8')));
  } catch {
    // If a Redis is there all the same, the check of the port finds it.
    return null;
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export function findOrphan(plan: RedisPlan): Orphan | null {
  const { dataDir } = plan.settings;
  const note = readNote(dataDir);
  // A copied data directory brings along the note of another member's Redis.
  if (!note || note.dataDir !== realpathSync(dataDir) || birthOf(note.pid) !== note.birth) return null;
  const { pid, birth } = note;
  if (note.format > FORMAT || !accessOf(plan, birth).includes(note.access)) {
    const cause = note.format > FORMAT ? 'by a newer agent' : 'with another port, address, login or TLS setting';
    throw new UserError(
      `A Redis (process ${pid}) is still running on ${dataDir}, and was started ${cause}.`,
      'If the password has changed, set AUTOPILOT_PREVIOUS_REDIS_PASSWORD to the old one. ' +
        `Otherwise start the agent as it was, which adopts that Redis, or stop it first: kill ${pid}`,
    );
  }
  // Running ps ten times a second would cost too much.
  return { pid, isAlive: () => (process.platform === 'linux' ? birthOf(pid) === birth : exists(pid)) };
}
