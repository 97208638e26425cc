/** Why Redis gave up, from its last words. */
import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { resolve } from 'node:path';
import { UserError } from '../../base/errors.ts';
import { maskSecrets } from '../../config/credentials/mask-secrets.ts';
import { dataFilesOf } from './data-files.ts';
import { generateConf } from '../redis-conf/generated-conf.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { valueOf } from '../redis-conf/user-conf.ts';

const TAIL_BYTES = 16 * 1024;

export const READY = /ready to accept connections/i;

const DAMAGE = [
  /(Bad file format|Unexpected end of file) reading the append only file/,
  /Error reading the RDB (base file|preamble)/,
  /FATAL AOF MANIFEST FILE ERROR/,
  /Short read or OOM loading DB|Unexpected EOF reading RDB|Internal error in RDB reading/,
  /Wrong RDB checksum|RDB CRC error|Wrong signature trying to load DB/,
  /Fatal error loading the DB(?!.*Permission denied)/,
];

/** Data that is sound, but that this Redis cannot take as it stands. A resync would not help. */
export const UNSUITED = /Can't handle RDB format version|no matching module|module data I can't load|Permission denied/;

/** What Redis has written to the user's logfile, if there is one, since process `pid` started. */
export async function logfileTail({ settings, directives }: RedisPlan, pid: number | undefined): Promise<string[]> {
  const logfile = valueOf(directives, 'logfile');
  if (!logfile || logfile.startsWith('/dev/') || logfile.startsWith('/proc/')) return [];
  const handle = await open(resolve(settings.dataDir, logfile)).catch(() => null);
  try {
    const position = Math.max(0, ((await handle?.stat())?.size ?? 0) - TAIL_BYTES);
    const tail = await handle?.read({ buffer: Buffer.alloc(TAIL_BYTES), position });
    const lines = tail?.buffer.toString('utf8', 0, tail.bytesRead).split('\n') ?? [];
    return lines.filter((line) => line.startsWith(`${pid}:`));
  } catch {
    return [];
  } finally {
    await handle?.close();
  }
}

export function showsDamage(lines: readonly string[]): boolean {
  const text = lines.join('\n');
  return !UNSUITED.test(text) && DAMAGE.some((pattern) => pattern.test(text));
}

/** All of it goes: from an older RDB beside a damaged AOF, Redis would hold less than the state file says. */
export function filesToSetAside(plan: RedisPlan): string[] {
  const { appendOnly, rdb, aof, aofDir } = dataFilesOf(plan);
  return (appendOnly ? [rdb, aof, aofDir] : [rdb]).filter((path) => existsSync(path));
}

export function onlyCopyAdvice(plan: RedisPlan): string {
  const { appendOnly, rdb, aof, aofDir, manifest } = dataFilesOf(plan);
  const hasManifest = existsSync(manifest);
  const damaged = !appendOnly ? rdb : hasManifest ? aofDir : aof;
  const repair = appendOnly
    ? `copy it somewhere safe and run: redis-check-aof --fix ${hasManifest ? manifest : aof}`
    : `put a backup in its place (redis-check-rdb ${rdb} shows the damage)`;
  return (
    `Redis cannot load ${damaged}. No other member is known to hold the data, so it stays where it is. ` +
    `Start a member that has the data, or ${repair}. To start empty, move it away.`
  );
}

export function startFailure(plan: RedisPlan, summary: string, output: readonly string[]): UserError {
  const lines = output
    .map((line) => maskSecrets(line.replace(/^\d+:\w \d+ \w+ \d+ [\d:.]+ . /, '').trim(), plan.settings))
    .filter((line) => line !== '');
  const at = lines.findIndex((line) => /^Reading the configuration file, at line \d+/.test(line));
  // Redis 8 keeps an unknown directive for its modules, and only later gives up on it, by name.
  const unknown = />>> '([^\s']+)/.exec(lines.join('\n'))?.[1]?.toLowerCase();
  const culprit =
    at >= 0
      ? generateConf(plan)[Number(/\d+/.exec(lines[at] ?? '')?.[0]) - 1]
      : plan.directives.find(({ name }) => name === unknown);
  if (culprit) {
    const place = culprit.where ? ` in ${culprit.where}` : '';
    const cause = at >= 0 ? lines.at(-1)?.replace(/\.$/, '') : 'it knows no such directive';
    return new UserError(
      `Redis does not accept ${culprit.text.split(/\s/)[0]}${place}: ${cause}.`,
      'Correct or remove it. The agent needs Redis 6.2 or later, or Valkey.',
    );
  }
  const lastWords = lines.length > 0 ? `: ${lines.slice(-2).join(' ').replace(/\.$/, '')}` : '';
  return new UserError(`Redis ${summary} while starting${lastWords}.`, 'Mend that, and start again.');
}
