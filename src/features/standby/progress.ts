/** How far the source has come, and waiting on it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../base/errors.ts';
import { memberOf, type GroupRecord } from '../../core/model/record.ts';
import type { Trouble } from '../../core/model/status.ts';
import { getStatus } from '../../adapters/http/get.ts';
import { infoField } from '../../adapters/redis/client.ts';
import type { Remote } from './source.ts';

const STILL_MS = 2000;
const POLL_MS = 50;

export interface Progress {
  readonly replId: string;
  readonly offset: number;
  /** Moves with writes and saves. The offset also moves with pings and with Sentinels' greetings. */
  readonly changes: string;
}

export async function progressOf(primary: Remote): Promise<Progress> {
  const info = String((await primary.ask(['INFO']))[0]);
  if (infoField(info, 'role') !== 'master') {
    throw new UserError(`The source ${primary.address} is not a primary.`, 'Point standbyOf at its primary.');
  }
  const offset = Number(infoField(info, 'master_repl_offset') || NaN);
  const replId = infoField(info, 'master_replid');
  if (!replId || !Number.isSafeInteger(offset)) {
    throw new UserError(
      `The source ${primary.address} does not tell its replication id and offset.`,
      'Stop its clients, and then run: redis-autopilot promote --force',
    );
  }
  const unsaved = infoField(info, 'rdb_changes_since_last_save');
  return { replId, offset, changes: unsaved ? `${unsaved} ${infoField(info, 'rdb_last_save_time')}` : String(offset) };
}

export function tookWrites(before: Progress, after: Progress): boolean {
  return before.replId !== after.replId || (before.offset !== after.offset && before.changes !== after.changes);
}

export async function awaitStillness(primary: Remote, signal: AbortSignal): Promise<Progress> {
  let [last, sinceMs] = [await progressOf(primary), performance.now()];
  while (!signal.aborted) {
    await sleep(POLL_MS);
    const now = await progressOf(primary);
    if (tookWrites(last, now)) sinceMs = performance.now();
    else if (performance.now() - sinceMs >= STILL_MS) return now;
    last = now;
  }
  throw new UserError('The source still takes writes.', 'Stop the clients that write to it, and try again.');
}

/**
 * Spares the source a pause that could only end in giving up. An agent that is out of reach from here is taken on
 * trust, as it checks the last offset itself.
 */
export async function awaitCloseBehind(
  record: GroupRecord,
  { offset }: Progress,
  despiteDifferences: boolean,
  signal: AbortSignal,
): Promise<void> {
  const primary = record.primary && memberOf(record, record.primary.name);
  for (; primary; await sleep(POLL_MS)) {
    const status = await getStatus({ host: primary.host, port: primary.httpPort });
    if (status?.name !== primary.name) return;
    refuseIfUnlike(status.troubles, despiteDifferences);
    const trouble = status.troubles.find(({ code }) => code === 'source-down');
    const reached = status.members.find(({ name }) => name === primary.name)?.position?.offset ?? 0;
    if (!trouble && reached >= offset) return;
    if (!signal.aborted) continue;
    throw new UserError(
      trouble?.reason ?? `${primary.name} is still ${offset - reached} bytes behind the source.`,
      'The source was not touched. See `redis-autopilot status`.',
    );
  }
}

function refuseIfUnlike(troubles: readonly Trouble[], despiteDifferences: boolean): void {
  const [differs, diverged] = ['source-differs', 'diverged'].map((wanted) =>
    troubles.find(({ code }) => code === wanted),
  );
  const objection = diverged ?? (despiteDifferences ? undefined : differs);
  if (!objection) return;
  const override = diverged ? '' : ' If nothing on the source depends on that, add --despite-differences.';
  throw new UserError(
    [differs?.reason, diverged?.reason].filter(Boolean).join(' '),
    `${objection.remedy}${override} The source was not touched.`,
  );
}
