import { randomBytes } from 'node:crypto';
import { afterAll, expect, test } from 'vitest';
import { IMAGES, run, until } from '../support/shell.ts';

const name = `autopilot-e2e-${randomBytes(3).toString('hex')}`;
const docker = (...args) => run('docker', args);
const locked = ['--read-only', '--cap-drop=ALL', '--network=none', '-e', 'AUTOPILOT_STORE=file:///data/store'];

afterAll(() => docker('rm', '--force', '--volumes', name));

test('the image becomes healthy on a read-only root, under tini and not as root', async () => {
  await docker('run', '--detach', '--name', name, '--health-interval=1s', ...locked, IMAGES.autopilot);
  await until('health', async () => (await docker('inspect', '-f', '{{.State.Health.Status}}', name)) === 'healthy');

  expect(await docker('exec', name, 'cat', '/proc/1/comm')).toBe('tini');
  expect(await docker('exec', name, 'id', '-u')).toBe('999');
  expect(await docker('exec', name, 'redis-cli', 'SET', 'kept', 'yes')).toBe('OK');
});

test('the image has its notices, SBOM and source maps, and its label speaks of more than the agent', async () => {
  const dist = '/opt/redis-autopilot/dist';
  expect(await docker('exec', name, 'cat', `${dist}/THIRD-PARTY-NOTICES.txt`)).toContain('ioredis@');
  expect(JSON.parse(await docker('exec', name, 'cat', `${dist}/sbom.cdx.json`)).bomFormat).toBe('CycloneDX');
  expect(await docker('exec', name, 'ls', `${dist}/maps`)).toContain('.js.map');

  const labels = JSON.parse(await docker('inspect', '-f', '{{json .Config.Labels}}', IMAGES.autopilot));
  expect(labels['org.opencontainers.image.licenses']).toMatch(/^MIT AND Apache-2.0 .*LicenseRef-base-image/);
  expect(labels['org.opencontainers.image.base.name']).toMatch(/redis|valkey/);
});

test('a second container on the same data directory is refused', async () => {
  const second = docker('run', '--rm', '--volumes-from', name, ...locked, IMAGES.autopilot);
  await expect(second).rejects.toThrow('Another agent is using the data directory /data.');
});

test('docker stop saves the data and exits 0', async () => {
  await docker('stop', '-t', '60', name);
  expect(await docker('inspect', '-f', '{{.State.ExitCode}}', name)).toBe('0');

  await docker('start', name);
  await until('readiness', () => docker('exec', name, 'redis-autopilot', 'health'));
  expect(await docker('exec', name, 'redis-cli', 'GET', 'kept')).toBe('yes');
});
