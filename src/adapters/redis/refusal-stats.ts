/** Reads from INFO and CLIENT LIST how many writes Redis has refused, and whose they may have been. */
import { infoField } from './client.ts';

const SCRIPT_COMMANDS = ['eval', 'evalsha', 'fcall'];

/** Commands that run other commands. When an inner command is refused, Redis counts the outer one as failed. */
export const OUTER_COMMANDS = [...SCRIPT_COMMANDS, 'exec'];

export interface ClientEntry {
  readonly id: string;
  readonly address: string;
  readonly name: string;
  readonly lastCommand: string;
  readonly idleSeconds: number;
  /** How many of the client's commands Redis read and did not run. Null before Redis 8.8, and on Valkey. */
  readonly notRun: number | null;
  /** The client is blocked or inside MULTI, so some of the commands in `notRun` may yet run. */
  readonly waiting: boolean;
}

/** Writes that were refused because Redis is a replica or is fenced. */
export function countRefusals(info: string, version: string): number {
  const errors = (code: string): number => Number(infoField(info, `errorstat_${code}`).replace('count=', ''));
  const refused = errors('READONLY') + errors('NOREPLICAS');
  if (!version.startsWith('6.')) return refused;
  // Redis 6.2 reports a script's refused write like any other error in a script, so all failed scripts count.
  const failures = commandFailures(info);
  return SCRIPT_COMMANDS.reduce((sum, name) => sum + (failures.get(name) ?? 0), refused - errors('NOSCRIPT'));
}

/**
 * For each command in INFO commandstats: how often it was rejected, plus how often it failed if it is an outer command.
 */
export function commandFailures(info: string): Map<string, number> {
  const failures = new Map<string, number>();
  for (const [, name = '', rejected, failed] of info.matchAll(
    /^cmdstat_(.+?):.*rejected_calls=(\d+),failed_calls=(\d+)/gm,
  )) {
    const count = Number(rejected) + (OUTER_COMMANDS.includes(name) ? Number(failed) : 0);
    if (count > 0) failures.set(name, count);
  }
  return failures;
}

export function parseClientList(list: string): ClientEntry[] {
  return list
    .split('\n')
    .filter(Boolean)
    .map((line) => {
      const field = (name: string): string => {
        const at = ` ${line}`.indexOf(` ${name}=`);
        return at < 0 ? '' : (line.slice(at + name.length + 1).split(' ', 1)[0] ?? '');
      };
      const read = field('avg-pipeline-len-sum');
      return {
        id: field('id'),
        address: field('addr'),
        name: field('name'),
        lastCommand: field('cmd'),
        idleSeconds: Number(field('idle')),
        notRun: read === '' ? null : Number(read) - Number(field('tot-cmds')),
        waiting: /[bx]/.test(field('flags')),
      };
    });
}
