import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { succeed } from '../support/scenario.ts';
import { AWS_ENV } from './seaweed.ts';

export const AOF = ['--appendonly', 'yes'];
export const CONTINUOUS = { AUTOPILOT_BACKUP_CONTINUOUS: 'true' };

/** Gives variables to the members, from their next start, and to the command line. */
export function setEnv(group, env) {
  group.env = { ...group.env, ...env };
  for (const host of group.hosts) Object.assign(host.env, env);
}

/** Turns backups on, with no schedule. Unless `env` has a URL, they go to the folder that this gives. */
export function useBackups(group, env = {}) {
  const dir = join(group.dir, 'the backups');
  mkdirSync(dir);
  setEnv(group, {
    ...AWS_ENV,
    AUTOPILOT_BACKUP_URL: pathToFileURL(dir).href,
    AUTOPILOT_BACKUP_SCHEDULE: 'off',
    ...env,
  });
  return dir;
}

/** Every member dies and loses its disk. Unless `keepRecord`, so does the store. */
export async function loseEverything(group, { keepRecord = false } = {}) {
  for (const host of group.hosts) host.freeze();
  await Promise.all(group.hosts.map((host) => host.wipe()));
  const store = join(group.dir, 'store');
  if (!keepRecord) for (const name of readdirSync(store)) rmSync(join(store, name), { recursive: true });
}

export async function backups(group) {
  return JSON.parse(await succeed(group, 'backup', 'list', '--json')).backups;
}

export async function backupNow(group) {
  return (await succeed(group, 'backup', 'now')).trim();
}

export async function withServer(...args) {
  return [...args, '--redis-server', await findProgram('redis-server')];
}

/** The paths below `dir` that match, in order. */
export function filesIn(dir, pattern) {
  const paths = readdirSync(dir, { recursive: true }).map((path) => join(dir, path));
  return paths.filter((path) => pattern.test(path)).sort();
}

export async function metric(host, name) {
  return Number(
    new RegExp(`^redis_autopilot_${name}(?:{.*})? (.*)$`, 'm').exec((await host.http('/metrics')).body)?.[1],
  );
}

/** Waits until the primary says that every write made so far is in the bucket. */
export async function shipped(primary) {
  // With `appendfsync everysec`, Redis may hold a write back for as long as an fsync takes.
  await waitFor('the AOF to be written', async () => (await primary.info('aof_buffer_length')) === '0');
  await sleep(5);
  const sinceMs = Date.now();
  await waitFor(
    'the writes to be shipped',
    async () => Date.now() - 1000 * (await metric(primary, 'backup_lag_seconds')) > sinceMs,
  );
}

export function logged(group, pattern) {
  return waitFor(`a log line like ${pattern}`, () => pattern.test(group.journal.text()));
}

/** Runs a command that must be refused, and gives what it said. */
export async function refused(group, ...args) {
  const { code, stdout, stderr } = await group.cli(args);
  if (code !== 1) throw new Error(`Expected a refusal, but it ended with ${code}: ${stdout}${stderr}`);
  return stderr;
}
