/** The process in which the agent's backup work runs. It does one task, and never outlives the agent. */
import { constants, setPriority } from 'node:os';
import { describeError, UserError } from '../../base/errors.ts';
import type { Settings } from '../../config/schema.ts';
import { openBucket, type Bucket } from './bucket/bucket.ts';
import { readCatalog } from './format/catalog.ts';
import { folderOf } from './format/layout.ts';
import type { News, Order, Task } from './job.ts';
import { load, undoLoad } from './restore/load.ts';
import { accessTo, RedisSession } from '../../adapters/redis/session.ts';
import { prune } from './take/prune.ts';
import { takeSnapshot } from './take/snapshot.ts';
import { shipWrites } from './take/stream.ts';

const send = (news: News, then = (): void => {}): void => void process.send?.(news, then);
const tell = (text: string): void => send({ kind: 'log', level: 'info', text });
const warn = (text: string): void => send({ kind: 'log', level: 'warn', text });
const onSafe = (untilMs: number): void => send({ kind: 'safe', untilMs });

export function work(): void {
  if (!process.send) throw new UserError('Only the agent runs this command.', 'See `redis-autopilot backup --help`.');
  if (!process.connected) return;
  // A terminal or systemd signals all of the agent's processes, but the last writes are still to be shipped.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGQUIT', 'SIGHUP']) process.on(signal, () => {});
  process.on('disconnect', () => process.exit(1));
  const finish = new AbortController();
  process.on('message', (order: Order) => {
    if (order === 'finish') return finish.abort();
    void perform(order, finish.signal)
      .then(
        (outcome): News => ({ kind: 'done', outcome: outcome ?? null }),
        (error: unknown): News => ({ kind: 'failed', reason: describeError(error) }),
      )
      .then((news) => send(news, () => process.exit(0)));
  });
}

async function perform(order: Exclude<Order, string>, finish: AbortSignal): Promise<'loaded' | 'none' | void> {
  const { task, settings, redis } = order;
  const session = new RedisSession(accessTo(settings, redis, 'toOwnRedis'));
  if (task.kind === 'undo') return undoLoad({ settings, session, tell, warn });
  if (task.kind === 'load') return load({ settings, session, tell, warn }, task.backup, task.ownId);
  const bucket = await openBucket(settings);
  switch (task.kind) {
    case 'stream': {
      const [{ source }, { dataDir }] = [task, settings];
      return shipWrites({ bucket, source, session, dataDir, retention: settings, finish, tell, warn, onSafe });
    }
    case 'snapshot':
      return snapshotIfDue(bucket, task, settings);
  }
}

async function snapshotIfDue(bucket: Bucket, task: Task & { kind: 'snapshot' }, settings: Settings): Promise<void> {
  const { source, unlessSinceMs } = task;
  const own = await readCatalog(bucket, source.group, `${folderOf(source)}backups/`);
  const lastMs = own.findLast(({ kind }) => kind === 'snapshot')?.atMs ?? 0;
  onSafe(lastMs);
  if (lastMs >= unlessSinceMs) return;
  try {
    setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // It is lower already.
  }
  const backup = await takeSnapshot(bucket, source, accessTo(settings, source.endpoint, 'toMember'), tell);
  onSafe(backup.atMs);
  await prune(bucket, source, settings).catch((error: unknown) => warn(describeError(error)));
}
