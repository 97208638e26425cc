import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { awaitWritable, requestMove } from '../../client/requests.ts';
import { withStore } from '../../client/store.ts';
import { UserError } from '../../base/errors.ts';
import { backupIdOf } from '../../core/model/record.ts';
import type { Settings } from '../../config/schema.ts';
import type { Store } from '../../adapters/store/store.ts';
import { describeState, type WholeState, type RestoreTarget } from '../../features/backup/restore/choose.ts';
import { formatStateId } from '../../features/backup/restore/load.ts';
import { inScratchRedis } from '../../features/backup/restore/scratch.ts';
import { servingRecord } from './backup.ts';
import { findWholeState, logInfo } from './find.ts';
import { makeWorkDir } from './work-dir.ts';
import { parseTime } from '../../config/time.ts';

const REMINDER_MS = 5_000;
const WRITABLE_TIMEOUT_MS = 600_000;

export interface RestoreFlags {
  readonly at?: string;
  readonly from?: string;
  readonly to?: string;
  readonly yes?: boolean;
  readonly redisServer: string;
}

export async function restore(settings: Settings, flags: RestoreFlags): Promise<void> {
  const target = { id: flags.from?.trim(), atMs: flags.at === undefined ? undefined : parseTime(flags.at, Date.now()) };
  if (flags.to !== undefined) return toFile(settings, target, resolve(flags.to), flags.redisServer);
  if (target.id === undefined && target.atMs === undefined) {
    throw new UserError('Say what to restore.', 'Give --at TIME or --from ID; see `redis-autopilot backup list`.');
  }
  await withStore(settings, (store) => toGroup(settings, store, target, flags.yes === true));
}

async function toFile(settings: Settings, target: RestoreTarget, file: string, program: string): Promise<void> {
  if (existsSync(file)) throw new UserError(`${file} exists already.`, 'Name a new file.');
  const dir = makeWorkDir(dirname(file), 'Name a file in a folder that this user may write to.');
  const whole = await findWholeState(settings, target, dir);
  const { state } = whole;
  const options = { program, imageModules: settings.imageModules, dir, state, logInfo };
  const rdb = state.commands ? await inScratchRedis(options, ({ save }) => save()) : state.rdb;
  await rename(rdb, file);
  console.log(`Wrote ${describeState(whole)} to ${file}.`);
}

async function toGroup(settings: Settings, store: Store, target: RestoreTarget, confirmed: boolean): Promise<void> {
  const groupId = backupIdOf(await servingRecord(store));
  const whole = await findWholeState(settings, target, null, groupId);
  if (!confirmed) await confirm(settings.group, whole, groupId);

  const giveUp = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => giveUp.abort());
  const to = (await servingRecord(store)).primary.name;
  logInfo(`${to} sets its data aside and loads ${describeState(whole)}.`);
  let waitedMs = 0;
  const reminder = setInterval(() => logInfo(`Waiting for ${to}: ${(waitedMs += REMINDER_MS) / 1000} s.`), REMINDER_MS);
  try {
    const { record } = await requestMove(store, { kind: 'restore', to, backup: formatStateId(whole) }, giveUp.signal);
    console.log(`Restored ${describeState(whole)}.`);
    console.log(`Any keys that it replaced are in autopilot/set-aside, in the data directory of ${to}.`);
    setTimeout(() => giveUp.abort(), WRITABLE_TIMEOUT_MS).unref();
    if (await awaitWritable(record, giveUp.signal)) console.log('The group takes writes.');
  } finally {
    clearInterval(reminder);
  }
}

async function confirm(group: string, whole: WholeState, groupId: string): Promise<void> {
  const origin = whole.entry.groupId === groupId ? '' : ', which an earlier or other group of that name made';
  const effect = `This would replace all data of the group ${group} with ${describeState(whole)}${origin}.`;
  if (!process.stdin.isTTY) throw new UserError(effect, 'Add --yes to go ahead.');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const question = `${effect}\nIt takes no writes meanwhile. Type its name to go ahead: `;
  const answer = await terminal.question(question).catch(() => '');
  terminal.close();
  if (answer.trim().toLowerCase() !== group) throw new UserError('Nothing was restored.', `The name is ${group}.`);
}
