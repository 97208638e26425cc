/** The agent's side of a worker: one process for one job, so that no backup work runs on the agent's event loop. */
import { fork, type ChildProcess } from 'node:child_process';
import type { Endpoint } from '../../core/model/redis.ts';
import { readLines } from '../../base/child-process.ts';
import type { Settings } from '../../config/schema.ts';
import type { Tell } from './progress.ts';
import type { Source } from './take/snapshot.ts';

export type Task =
  /** Takes none if the group has one that is at least this new. */
  | { readonly kind: 'snapshot'; readonly source: Source; readonly unlessSinceMs: number }
  | { readonly kind: 'stream'; readonly source: Source }
  | { readonly kind: 'load'; readonly backup: string | null; readonly ownId: string | null }
  | { readonly kind: 'undo' };

/** Sent over the IPC channel, since it holds the Redis password. */
export type Order = { readonly task: Task; readonly settings: Settings; readonly redis: Endpoint } | 'finish';

export type News =
  | { readonly kind: 'log'; readonly level: 'info' | 'warn'; readonly text: string }
  /** The backup now holds the data as of this time. */
  | { readonly kind: 'safe'; readonly untilMs: number }
  | { readonly kind: 'done'; readonly outcome: 'loaded' | 'none' | null }
  | { readonly kind: 'failed'; readonly reason: string };

export interface JobContext {
  readonly settings: Settings;
  /** The member's own. */
  readonly redis: Endpoint;
  readonly log: Readonly<Record<'info' | 'warn', Tell>>;
  /** Ends the job. A stream first ships what it has. */
  readonly signal: AbortSignal;
  readonly onSafe?: (untilMs: number) => void;
}

const FINISH_TIMEOUT_MS = 10_000;

/** Settles once the process has gone. */
export async function runJob(task: Task, context: JobContext): Promise<'loaded' | 'none' | null> {
  const { settings, redis, log, signal, onSafe } = context;
  signal.throwIfAborted();
  const worker = fork(process.argv[1] ?? '', ['backup', 'worker'], {
    execArgv: [],
    // A child that inherited the agent's output would make it blocking, for the agent too.
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  if (worker.stderr) readLines(worker.stderr, (line) => log.warn(`The backup worker says: ${line}`));
  const over = new AbortController();
  signal.addEventListener('abort', () => end(worker, task), { signal: over.signal });
  send(worker, { task, settings, redis });
  return new Promise<'loaded' | 'none' | null>((resolve, reject) => {
    let last: News | null = null;
    worker.on('message', (news: News) => {
      if (news.kind === 'log') log[news.level](news.text);
      else if (news.kind === 'safe') onSafe?.(news.untilMs);
      else last = news;
    });
    worker.on('error', reject).on('close', (code, killedBy) => {
      if (last?.kind === 'done') resolve(last.outcome);
      else
        reject(new Error(last?.kind === 'failed' ? last.reason : `The backup worker ended with ${killedBy ?? code}.`));
    });
  }).finally(() => over.abort());
}

function end(worker: ChildProcess, task: Task): void {
  send(worker, 'finish');
  setTimeout(() => worker.kill('SIGKILL'), task.kind === 'stream' ? FINISH_TIMEOUT_MS : 0).unref();
}

/** A worker that has died is noticed by its exit. */
function send(worker: ChildProcess, order: Order): void {
  worker.send(order, () => {});
}
