import { spawn } from 'node:child_process';
import { ThrottledStream } from '../../../base/throttled-stream.ts';
import { describeExit, readLines, signalGroup } from '../../../base/child-process.ts';
import { launch, notStarted, type Ending } from '../hooks/run-command.ts';
import { formatDuration } from '../../../config/kinds.ts';
import type { Job } from './job.ts';
import { turnToLaunch } from './pace.ts';
import type { Coprocess } from '../../../config/sections/jobs.ts';

/** The waits before restarts in a row. The last is repeated. */
const BACKOFF_MS = [100, 500, 1000, 2000, 5000, 10_000];

/** A run this long starts the backoff afresh. */
const STEADY_MS = 10_000;

/** For the end of the output, which a process that has left the group may hold open. */
const OUTPUT_GRACE_MS = 200;

export async function runCoprocess(job: Job, coprocess: Coprocess): Promise<void> {
  const { restart, maxRestarts = Infinity } = coprocess;
  for (let restarts = 0, inARow = 0; ; restarts++) {
    await turnToLaunch();
    if (job.signal.aborted) return;
    const startedAtMs = performance.now();
    const { outcome, summary } = await live(job, coprocess).catch(notStarted);
    if (job.signal.aborted) return job.say('info', 'has stopped');
    job.count(outcome);

    const level = outcome === 'ok' ? 'info' : 'warn';
    if (restart === 'never' || (restart === 'on-failure' && outcome === 'ok')) return job.say(level, summary);
    if (restarts >= maxRestarts) return job.say('error', `${summary}, and has used up its ${maxRestarts} restarts`);
    if (performance.now() - startedAtMs >= STEADY_MS) inARow = 0;
    const delayMs = BACKOFF_MS[Math.min(inARow++, BACKOFF_MS.length - 1)] ?? 0;
    job.say(level, `${summary}. Starting it again in ${formatDuration(delayMs)}`);
    await job.pause(delayMs);
  }
}

async function live(job: Job, { command, stopTimeoutMs }: Coprocess): Promise<Ending> {
  const child = launch(command, job.host.variables());
  const { pid } = child;
  const streams = [child.stdout, child.stderr].flatMap((stream) => stream ?? []);
  for (const stream of streams) readLines(new ThrottledStream(stream), job.print);
  const closed = new Promise((resolve) => child.on('close', resolve));
  const ended = new Promise<Ending>((resolve) => {
    child.on('error', (error) => resolve(notStarted(error)));
    child.on('exit', (code, by) => resolve({ outcome: code === 0 ? 'ok' : 'failed', summary: describeExit(code, by) }));
  });
  if (pid === undefined) return ended;

  job.say('info', `has started (process ${pid})`);
  const dismissGuard = guard(pid);
  let timer: NodeJS.Timeout | undefined;
  const stop = (): void => {
    signalGroup(pid, 'SIGTERM');
    timer = setTimeout(() => signalGroup(pid, 'SIGKILL'), stopTimeoutMs);
  };
  job.signal.addEventListener('abort', stop);
  const ending = await ended;
  job.signal.removeEventListener('abort', stop);

  // On SIGTERM a shell dies at once, and what it started is still owed the rest of its time to stop.
  if (!job.signal.aborted) signalGroup(pid, 'SIGKILL');
  await Promise.race([closed, wait(OUTPUT_GRACE_MS + (job.signal.aborted ? stopTimeoutMs : 0))]);
  clearTimeout(timer);
  signalGroup(pid, 'SIGKILL');
  dismissGuard();
  for (const stream of streams) stream.destroy();
  return ending;
}

function wait(durationMs: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, durationMs).unref());
}

/**
 * Ends a process group if the agent is killed, or the next agent's copy would find its ports taken. The guard waits on
 * a pipe, which the kernel closes with the agent. Where there is no shell, there is no guard.
 */
function guard(pid: number): () => void {
  const shell = spawn('/bin/sh', ['-c', `read -r _; kill -s TERM -- -${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.on('error', () => {});
  return () => void shell.kill('SIGKILL');
}
