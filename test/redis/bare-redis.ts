import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect, onTestFinished } from 'vitest';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { Steering } from '../../src/adapters/redis/steering.ts';

export const PARKED = ['--replicaof', '127.0.0.1', '0'];

export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}

/** A Redis with no agent, which ends with the test. */
export async function startRedis(args = PARKED, port?: number, started = /Ready to accept/i, version?: string) {
  port ??= await freePort();
  const dir = tempDir();
  const base = ['--port', `${port}`, '--bind', '127.0.0.1', '--dir', dir, '--save', ''];
  const child = spawn(await findProgram('redis-server', version), [
    ...base,
    '--repl-diskless-sync-delay',
    '0',
    ...args,
  ]);
  const exited = once(child, 'exit');
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  await expect.poll(() => output, { interval: 10 }).toMatch(started);

  const endpoint = { host: '127.0.0.1', port };
  const connect = (options = {}) => {
    const client = new Redis({ ...endpoint, protocol: 2, retryStrategy: null, enableReadyCheck: false, ...options });
    onTestFinished(() => client.disconnect());
    return client.on('error', () => {});
  };
  return { endpoint, dir, child, kill, connect };
}

/** Steering, with each call turned into a promise of its answer. */
export function steer(endpoint, { password = undefined, secrets = ['secret'], ...options } = {}) {
  const login = { passwords: password ? [password] : [] };
  const seen = [];
  const refusals = [];
  const steering = new Steering({
    endpoint,
    announce: endpoint,
    keyring: { current: { login, secrets, tls: null }, onChange: () => {} },
    observe: (observation) => seen.push(observation),
    onRefusal: (error) => refusals.push(error),
    ...options,
  });
  steering.connection.open();
  onTestFinished(() => steering.connection.close());

  let count = 0;
  const ask = async (send) => {
    const [seq, from] = [++count, seen.length];
    send(seq);
    const answer = () => seen.slice(from).find((each) => each.seq === seq || each.kind === 'redisDown');
    await expect.poll(answer, { interval: 2 }).toBeDefined();
    return answer();
  };
  const poll = () => ask((seq) => steering.poll(seq));
  const to = async (desired, runId = seen.findLast(({ view }) => view)?.view.runId) => {
    runId ??= (await poll()).view.runId;
    return ask((seq) => steering.steer(seq, runId, desired));
  };
  return { steering, seen, refusals, poll, to, view: async () => (await poll()).view };
}
