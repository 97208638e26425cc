import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_EXPORTER_IMAGE, DEFAULT_REDIS_IMAGE } from '../../../src/operator/resource/images.ts';

export const ROOT = join(import.meta.dirname, '../../..');

export const IMAGES = {
  autopilot: process.env.AUTOPILOT_IMAGE ?? 'redis-autopilot:e2e',
  applications: process.env.APPLICATIONS_IMAGE ?? 'redis-autopilot-applications:e2e',
  redis: process.env.REDIS_IMAGE ?? DEFAULT_REDIS_IMAGE,
  oldRedis: process.env.OLD_REDIS_IMAGE ?? 'redis:7.2',
  exporter: process.env.EXPORTER_IMAGE ?? DEFAULT_EXPORTER_IMAGE,
  consul: process.env.CONSUL_IMAGE ?? 'hashicorp/consul:1.21',
  busybox: process.env.BUSYBOX_IMAGE ?? 'busybox:1.37',
};

/** Runs a program in the repository's root and gives its output. A failure throws, with all that it printed. */
export function run(program, args, { input = '', env = {}, timeoutMs = 240_000 } = {}) {
  return new Promise((resolve, reject) => {
    const options = { cwd: ROOT, env: { ...process.env, ...env }, timeout: timeoutMs, maxBuffer: 64 << 20 };
    const child = execFile(program, args, options, (error, stdout) => {
      if (error) reject(new Error(`${error.message}\n${stdout}`));
      else resolve(stdout.trim());
    });
    // A program that does not read its input closes the pipe.
    child.stdin.on('error', () => {}).end(input);
  });
}

/** Gives the check's first result that is neither false nor an error. Many checks start a program, so the pace is slow. */
export async function until(what, check, timeoutMs = 180_000) {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    let detail = '';
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      detail = error.message;
    }
    if (performance.now() > deadlineMs) throw new Error(`Waited ${timeoutMs / 1000} s in vain for ${what}. ${detail}`);
    await sleep(700);
  }
}

/** Whether a record shows a serving primary with all other members as its voters. */
export function isWhole(record, size) {
  const voters = record.roster.filter(({ standing }) => standing === 'voter');
  return record.state === 'serving' && record.members.length === size && voters.length === size - 1;
}
