import { randomBytes, randomInt } from 'node:crypto';
import { afterAll, afterEach } from 'vitest';
import { IMAGES, isWhole, run, until } from './shell.ts';

/** A Compose project of its own, from the files in examples/compose. */
export function useCompose(files, variables = {}) {
  const name = `autopilot-e2e-${randomBytes(3).toString('hex')}`;
  // Files that run at once have different pool ids, and Docker refuses a subnet that is in use.
  const subnet = `172.29.${randomInt(10, 25)}${process.env.VITEST_POOL_ID}`;
  const env = { AUTOPILOT_IMAGE: IMAGES.autopilot, SUBNET: subnet, PROXY_PORT: '0', ...variables };
  const flags = ['-p', name, ...files.flatMap((file) => ['-f', `examples/compose/${file}`])];
  const compose = (...args) => run('docker', ['compose', ...flags, ...args], { env });
  const container = (member) => `${name}-${member}`;

  async function record() {
    const args = ['exec', container('consul-1'), 'consul', 'kv', 'get', 'redis-autopilot/redis/record'];
    return JSON.parse(await run('docker', args));
  }

  /** What the application has counted since its container was made. */
  async function counts() {
    const log = await run('docker', ['logs', container('app-1')]);
    return [...log.matchAll(/^count (\d+)$/gm)].map(([, count]) => Number(count));
  }

  function settled(size = 3) {
    return until(`${size} settled members`, async () => {
      const current = await record();
      return isWhole(current, size) && current;
    });
  }

  afterEach(async ({ task }) => {
    if (task.result?.state === 'fail') console.log(await compose('logs', '--tail=60'));
  });
  afterAll(() => compose('down', '--volumes', '--timeout=0'));
  return { name, env, compose, container, counts, record, settled };
}
