/** The process in which the agent's backup work runs. It does one task, and never outlives the agent. */
import { constants, setPriority } from 'node:os';
import { describeError, UserError } from '../../base/errors.ts';
import type { Settings } from '../../config/schema.ts';
import { openBucket, type Bucket } from './bucket/bucket.ts';
import { readCatalog } from './format/catalog.ts';
import { folderOf } from './format/layout.ts';
import { load, undoLoad } from './restore/load.ts';
import { findNewestBackup } from './restore/locate.ts';
import { loginFor, RedisSession } from '../../adapters/redis/session.ts';
import { prune } from './take/prune.ts';
import { takeSnapshot } from './take/snapshot.ts';
import { shipWrites } from './take/stream.ts';
import type { BackupWork, MessageFromWorker, MessageToWorker, WorkerOutcome, WorkerTask } from './worker-messages.ts';

const send = (message: MessageFromWorker, then = (): void => {}): void => void process.send?.(message, then);
const logInfo = (text: string): void => send({ kind: 'log', level: 'info', text });
const warn = (text: string): void => send({ kind: 'log', level: 'warn', text });
const onBackedUp = (untilMs: number): void => send({ kind: 'safe', untilMs });
const onAttempted = (work: BackupWork, failure: string | null): void => send({ kind: 'attempted', work, failure });

export function runWorker(): void {
  if (!process.send) throw new UserError('Only the agent runs this command.', 'See `redis-autopilot backup --help`.');
  if (!process.connected) return;
  // Signals are ignored. A terminal or systemd sends them to all of the agent's processes, and the worker must still
  // ship the last writes.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGQUIT', 'SIGHUP']) process.on(signal, () => {});
  process.on('disconnect', () => process.exit(1));
  const finish = new AbortController();
  process.on('message', (message: MessageToWorker) => {
    if (message === 'finish') return finish.abort();
    void runTask(message, finish.signal)
      .then(
        (outcome): MessageFromWorker => ({ kind: 'done', outcome: outcome ?? null }),
        (error: unknown): MessageFromWorker => ({ kind: 'failed', reason: describeError(error) }),
      )
      .then((message) => send(message, () => process.exit(0)));
  });
}

async function runTask(message: Exclude<MessageToWorker, string>, finish: AbortSignal): Promise<WorkerOutcome | void> {
  const { task, settings, redis } = message;
  const session = new RedisSession(loginFor(settings, redis, 'toOwnRedis'));
  if (task.kind === 'undo') return undoLoad({ settings, session, logInfo, warn });
  if (task.kind === 'load') return load({ settings, session, logInfo, warn }, task.backup, task.ownId);
  if (task.kind === 'find') return findNewestBackup(settings, task.ownId);
  const bucket = await openBucket(settings);
  switch (task.kind) {
    case 'stream': {
      // The settings of an agent of the first release have no interval.
      const [{ source }, { dataDir, backupIntervalMs: intervalMs = 0 }] = [task, settings];
      const listeners = { logInfo, warn, onBackedUp, onAttempted };
      return shipWrites({ bucket, source, session, dataDir, intervalMs, retention: settings, finish, ...listeners });
    }
    case 'prune':
      return prune(bucket, task.source, settings);
    case 'snapshot':
      return snapshotIfDue(bucket, task, settings);
  }
}

async function snapshotIfDue(
  bucket: Bucket,
  task: WorkerTask & { kind: 'snapshot' },
  settings: Settings,
): Promise<void> {
  const { source, unlessSinceMs } = task;
  const own = await readCatalog(bucket, source.group, `${folderOf(source)}backups/`);
  const lastMs = own.findLast(({ kind }) => kind === 'snapshot')?.atMs ?? 0;
  onBackedUp(lastMs);
  if (lastMs >= unlessSinceMs) return;
  try {
    setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // The priority is lower already, and only root may raise it.
  }
  const backup = await takeSnapshot(bucket, source, loginFor(settings, source.endpoint, 'toMember'), logInfo);
  onBackedUp(backup.atMs);
  const failure = await prune(bucket, source, settings).then(() => null, describeError);
  if (failure !== null) warn(failure);
  onAttempted('prune', failure);
}
