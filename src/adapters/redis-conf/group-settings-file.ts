/**
 * The file of the group's settings that this member's own Redis has accepted. redis.conf is written from this file, and
 * never straight from the record: members may run different versions, and a line that Redis does not know keeps it from
 * starting.
 */
import { readFileSync } from 'node:fs';
import * as z from 'zod';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { writeIfChanged } from '../data-dir/atomic.ts';
import { agentPath } from '../data-dir/paths.ts';
import { amendConf } from './amend-conf.ts';
import { quoteWord } from './conf-syntax.ts';
import { refusalReason } from '../../config/group-setting-rules.ts';

const FORMAT = 1;
const BEGIN = "# The group's settings. Change them with: redis-autopilot config set";
const END = "# End of the group's settings";

const entrySchema = z.looseObject({
  /** Null while a setting that the group has unset is being returned to `before`. */
  value: z.string().nullable(),
  /** The value that Redis had before the group set one. */
  before: z.string(),
  /** The run id of a Redis that still has the group's old value, and cannot change it while it runs. */
  staleIn: z.string().optional(),
});
const fileSchema = z.looseObject({ format: z.int(), settings: z.record(z.string(), entrySchema) });

export type AcceptedSettings = Map<string, z.infer<typeof entrySchema>>;

function readAcceptedFile(dataDir: string): z.infer<typeof fileSchema> {
  const file = agentPath(dataDir, 'groupSettings');
  let json: unknown;
  try {
    json = JSON.parse(readFileSync(file, 'utf8').trim());
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return { format: FORMAT, settings: {} };
    if (errorCode(error))
      throw new UserError(`Cannot read ${file}: ${describeError(error)}.`, 'Check its permissions.');
  }
  if (z.object({ format: z.int().gt(FORMAT) }).safeParse(json).success) {
    throw new UserError(`${file} is from a newer release.`, 'Run the release that wrote it, or a later one.');
  }
  const parsed = fileSchema.safeParse(json);
  if (parsed.success) return parsed.data;
  throw new UserError(`${file} is damaged.`, "Remove it. The agent takes the group's settings from the record again.");
}

export function readAccepted(dataDir: string): AcceptedSettings {
  const entries = Object.entries(readAcceptedFile(dataDir).settings);
  return new Map(entries.filter(([name, { value }]) => refusalReason(name, value) === null));
}

/** Also updates the generated redis.conf, since a sidecar's Redis is restarted with no `prestart`. */
export async function writeAccepted(dataDir: string, accepted: AcceptedSettings): Promise<void> {
  const content = { ...readAcceptedFile(dataDir), settings: Object.fromEntries(accepted) };
  await writeIfChanged(agentPath(dataDir, 'groupSettings'), `${JSON.stringify(content, null, 2)}\n`, 0o640);
  await amendConf(dataDir, (conf) => withGroupSettings(conf, dataDir));
}

/** A redis.conf with the accepted settings as its last lines, which win. */
export function withGroupSettings(conf: string, dataDir: string): string {
  const [from, to] = [conf.indexOf(`${BEGIN}\n`), conf.indexOf(`${END}\n`)];
  const rest = from >= 0 && to > from ? conf.slice(0, from) + conf.slice(to + END.length + 1) : conf;
  const lines = [...readAccepted(dataDir)].flatMap(([name, { value }]) => (value === null ? [] : linesOf(name, value)));
  return lines.length === 0 ? rest : `${rest}${[BEGIN, ...lines, END].join('\n')}\n`;
}

/** CONFIG SET takes these settings as one value, but Redis 6.2's redis.conf needs lines of this many words. */
const WORDS_PER_LINE = new Map([
  ['save', 2],
  ['client-output-buffer-limit', 4],
  ['oom-score-adj-values', 3],
]);

function linesOf(name: string, value: string): string[] {
  const perLine = WORDS_PER_LINE.get(name);
  if (perLine === undefined) return [`${name} ${quoteWord(value)}`];
  const words = value.split(' ').filter(Boolean).map(quoteWord);
  // Lines of `save` add up, so the user's are cleared first.
  const lines = name === 'save' ? ['save ""'] : [];
  while (words.length > 0) lines.push([name, ...words.splice(0, perLine)].join(' '));
  return lines;
}

/** Without these, Redis would not load the data that it wrote with them. */
const NEEDED_FOR_DATA = ['appendonly', 'databases'];

/**
 * Drops the accepted settings after Redis has failed to start, perhaps because it is now an older version. The next
 * start goes without them, and they are then tried on Redis one by one. Gives the names of the dropped settings.
 */
export async function dropAccepted(dataDir: string): Promise<string[]> {
  const accepted = readAccepted(dataDir);
  const dropped = [...accepted.keys()].filter((name) => !NEEDED_FOR_DATA.includes(name));
  for (const name of dropped) accepted.delete(name);
  if (dropped.length > 0) await writeAccepted(dataDir, accepted);
  return dropped;
}
