// The other ways to run on Kubernetes, each through the loss of its primary's pod.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { useNamespace } from '../support/cluster.ts';
import { IMAGES, ROOT, until } from '../support/shell.ts';

const examples = (...names) =>
  names
    .map((name) => readFileSync(join(ROOT, `examples/kubernetes/${name}.yaml`), 'utf8'))
    .join('---\n')
    .replaceAll('image: redis-autopilot:local', `image: ${IMAGES.autopilot}`)
    .replaceAll(/image: redis:8[\d.]*/g, `image: ${IMAGES.redis}`);

async function expectHandover(space, name) {
  await Promise.all([space.settled(), space.startClient()]);
  const outcome = await space.step(name, (primary) => space.deletePods(primary));
  expect(outcome).toMatchObject({ lost: 0, overlaps: 0, changes: [{ cause: 'stop', lossy: false }] });
}

describe.each(['sidecar', 'entrypoint'])('examples/kubernetes/%s.yaml', (mode) => {
  const space = useNamespace('redis');

  test('hands over with no loss', async () => {
    await space.kubectl('create', 'secret', 'generic', 'redis', '--from-literal=password=plain');
    await space.apply(examples('common', mode));
    await expectHandover(space, `plain ${mode}, pod deleted`);
  });

  if (mode === 'sidecar') return;

  test('application.yaml counts through a switchover, and stops before its proxy', async () => {
    await space.apply(examples('application'));
    await space.kubectl('rollout', 'status', 'deployment/counter');
    const lines = async () => (await space.kubectl('logs', 'deployment/counter', '-c', 'application')).split('\n');
    await space.kubectl('exec', 'redis-0', '--', 'redis-autopilot', 'switchover');
    const seen = (await lines()).length;
    await until('the count', async () => (await lines()).length > seen + 1);
    const counts = await lines();
    expect(counts).toEqual(counts.map((_, at) => String(at + 1)));

    await space.kubectl('delete', 'deployment/counter', '--cascade=foreground');
    const cli = ['env', 'REDISCLI_AUTH=plain', 'redis-cli', '-h', 'redis-primary'];
    expect(await space.kubectl('exec', 'client', '--', ...cli, 'GET', 'stops')).toBe('1');
  });
});

describe('the chart in entrypoint mode, with no volumes, a Secret of its own and another user id', () => {
  const space = useNamespace('sessions');

  test('runs hooks and a proxy, and hands over with no loss', async () => {
    await space.kubectl('create', 'secret', 'generic', 'sessions', `--from-literal=password=it's "odd" $1 #`);
    await space.deploy({
      mode: 'entrypoint',
      persistence: { enabled: false },
      auth: { existingSecret: 'sessions' },
      podSecurityContext: { runAsUser: 12345, runAsGroup: 12345, fsGroup: 12345 },
      networkPolicy: { enabled: true },
      proxy: { enabled: true, replicas: 1 },
      settings: { failureTimeout: '3s' },
      hooks: { preStart: 'echo "$GREETING" > /scratch/greeting' },
      extraEnv: [{ name: 'GREETING', value: 'hello' }],
      extraVolumes: [{ name: 'scratch', emptyDir: {} }],
      extraVolumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
    });
    await expectHandover(space, 'chart in entrypoint mode, pod deleted');

    expect((await space.record()).timeoutMs).toBe(3000);
    expect(await space.kubectl('exec', 'sessions-0', '--', 'cat', '/scratch/greeting')).toBe('hello');
    expect(await space.helm('test', 'sessions', '--logs')).toContain('sessions-proxy takes writes');
  });
});

describe('the chart with no password and routing by label', () => {
  const space = useNamespace('open');

  test('serves a client that has no password, through the loss of the primary', async () => {
    await space.deploy({ replicas: 2, auth: { enabled: false }, service: { routing: 'label' } });
    const { primary } = await space.settled(2);
    const other = primary.name === 'open-0' ? 'open-1' : 'open-0';
    const cli = (...args) => space.kubectl('exec', other, '--', 'redis-cli', '-e', '-h', 'open-primary', ...args);
    await until('a write', () => cli('SET', 'key', 'kept'));
    await space.kubectl('delete', 'pod', primary.name, '--wait=false');
    await until('the other member', async () => (await space.primary()) === other && cli('SET', 'later', 'yes'));
    // The old primary passes clients on for a while, and between the two labels the Service refuses them.
    expect(await until('a read', () => cli('GET', 'key'))).toBe('kept');
  });
});
