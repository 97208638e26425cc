import { spawn } from 'node:child_process';
import { backoffMs, keepTrying } from '../../../base/retry.ts';
import { ThrottledStream } from '../../../base/throttled-stream.ts';
import { describeExit, readLines, signalGroup } from '../../../base/child-process.ts';
import { launch, notStarted, type CommandExit } from '../process/run-command.ts';
import { formatDuration } from '../../../config/kinds.ts';
import type { Job } from './job.ts';
import { turnToLaunch } from './launch-queue.ts';
import type { Coprocess } from '../../../config/sections/jobs.ts';

const BACKOFF = { firstMs: 250, longestMs: 10_000 };

/** After a run this long, the backoff starts afresh. */
const STEADY_MS = 10_000;

/** How long to wait for the output to end after an exit. A process that has left the process group may hold it open. */
const OUTPUT_GRACE_MS = 200;

/** Keeps a coprocess running, as far as its `restart` and `maxRestarts` allow, until the job is stopped. */
export async function runCoprocess(job: Job, coprocess: Coprocess): Promise<void> {
  const { restart, maxRestarts = Infinity } = coprocess;
  let restarts = 0;
  let briefRuns = 0;

  /** Resolves after the last run, and after a steady one. It throws after a brief run, so that the backoff grows. */
  const runOnce = async (): Promise<'restart' | void> => {
    await turnToLaunch();
    if (job.signal.aborted) return;
    const startedAtMs = performance.now();
    const { outcome, summary } = await runProcess(job, coprocess).catch(notStarted);
    if (job.signal.aborted) return job.log('info', 'has stopped');
    job.count(outcome);

    const level = outcome === 'ok' ? 'info' : 'warn';
    if (restart === 'never' || (restart === 'on-failure' && outcome === 'ok')) return job.log(level, summary);
    if (restarts++ >= maxRestarts) return job.log('error', `${summary}, and has used up its ${maxRestarts} restarts`);
    const wasSteady = performance.now() - startedAtMs >= STEADY_MS;
    if (wasSteady) briefRuns = 0;
    // The log states the wait that `keepTrying` is about to make.
    const delayMs = backoffMs(BACKOFF, briefRuns);
    job.log(level, `${summary}. Starting it again in ${formatDuration(delayMs)}`);
    if (wasSteady) return 'restart';
    briefRuns++;
    throw new Error(summary);
  };

  const options = { backoff: BACKOFF, signal: job.signal };
  while ((await keepTrying(runOnce, options)) === 'restart') await job.pause(BACKOFF.firstMs);
}

/** Starts the process, and resolves once its whole process group has ended. */
async function runProcess(job: Job, { command, stopTimeoutMs }: Coprocess): Promise<CommandExit> {
  const child = launch(command, job.environment.variables());
  const { pid } = child;
  const streams = [child.stdout, child.stderr].flatMap((stream) => stream ?? []);
  for (const stream of streams) readLines(new ThrottledStream(stream), job.print);
  const closed = new Promise((resolve) => child.on('close', resolve));
  const ended = new Promise<CommandExit>((resolve) => {
    child.on('error', (error) => resolve(notStarted(error)));
    child.on('exit', (code, by) => resolve({ outcome: code === 0 ? 'ok' : 'failed', summary: describeExit(code, by) }));
  });
  if (pid === undefined) return ended;

  job.log('info', `has started (process ${pid})`);
  const stopGuard = startGuard(pid);
  let timer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    signalGroup(pid, 'SIGTERM');
    timer = setTimeout(() => signalGroup(pid, 'SIGKILL'), stopTimeoutMs);
  };
  job.signal.addEventListener('abort', stop);
  const exit = await ended;
  job.signal.removeEventListener('abort', stop);

  // After a SIGTERM the rest of the group is not killed yet: a shell dies at once, but its children get `stopTimeout`.
  if (!job.signal.aborted) signalGroup(pid, 'SIGKILL');
  await Promise.race([closed, wait(OUTPUT_GRACE_MS + (job.signal.aborted ? stopTimeoutMs : 0))]);
  clearTimeout(timer);
  signalGroup(pid, 'SIGKILL');
  stopGuard();
  for (const stream of streams) stream.destroy();
  return exit;
}

function wait(durationMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, durationMs).unref());
}

/**
 * Starts a shell that ends the process group if the agent is killed. Otherwise the next agent's coprocess would find
 * its ports taken. The shell waits on a pipe, which the kernel closes when the agent dies. A host without /bin/sh has
 * no guard. Gives the function that ends the guard.
 */
function startGuard(pid: number): () => void {
  const shell = spawn('/bin/sh', ['-c', `read -r _; kill -s TERM -- -${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.on('error', () => {});
  return () => void shell.kill('SIGKILL');
}
