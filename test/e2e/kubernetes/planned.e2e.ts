// The chart through planned changes, none of which may lose an acknowledged write.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { releasedChart } from '../../release/released.ts';
import { scratchDir } from '../../support/scratch.ts';
import { SCRAPE, useNamespace } from '../support/cluster.ts';
import { IMAGES, run, until } from '../support/shell.ts';

const space = useNamespace('cache');

async function planned(name, action, { size = 3, switchovers }) {
  const { changes, ...verdict } = await space.step(name, action, size);
  expect(verdict).toMatchObject({ lost: 0, overlaps: 0 });
  expect(changes).toMatchObject(Array(switchovers).fill({ cause: 'stop', lossy: false }));
}

const podIds = () =>
  space.kubectl('get', 'pods', '-l', 'redis-autopilot/group', '-o', 'jsonpath={.items[*].metadata.uid}');

const cli = (password, ...args) =>
  space.kubectl('exec', 'client', '--', 'env', `REDISCLI_AUTH=${password}`, 'redis-cli', ...args);

let notes;

test('an upgrade from the released chart keeps the data, the addresses and the password, and passes helm test', async () => {
  await space.deploy({}, await releasedChart(scratchDir()));
  await Promise.all([space.settled(), space.startClient()]);
  const lasting = () =>
    space.kubectl(
      'get',
      'services,pvc,secret',
      '-l',
      'owner!=helm',
      '--field-selector',
      'metadata.name!=cache-connection',
      '-o',
      'custom-columns=:metadata.uid,:spec.clusterIP,:data',
    );
  const before = await lasting();

  await space.switchTo('cache-0');
  await planned('helm upgrade from the release', async () => (notes = await space.deploy()), { switchovers: 1 });
  expect(await lasting()).toBe(before);
  expect(notes).toContain(`cache-primary.${space.name}.svc:6379`);
  expect(await space.helm('test', 'cache', '--logs')).toContain('takes writes');
});

test('the other Services lead to a replica and to a Sentinel port', async () => {
  const password = await space.password();
  expect(await until('a replica', () => cli(password, '-h', 'cache-replicas', 'ROLE'))).toMatch(/^slave/);

  const { members, primary } = await space.record();
  const address = await cli(
    password,
    '-h',
    'cache-sentinel',
    '-p',
    '26379',
    'SENTINEL',
    'get-master-addr-by-name',
    'cache',
  );
  expect(address).toBe(`${members.find(({ name }) => name === primary.name).host}\n6379`);
});

test("the Secret's URI and the notes' port-forward lead to the primary", async () => {
  const uri = Buffer.from((await space.get('secrets', 'cache-connection')).data.uri, 'base64').toString();
  expect(await space.kubectl('exec', 'client', '--', 'redis-cli', '-u', uri, 'ROLE')).toMatch(/^master/);

  // Any free port takes the place of the local 6379.
  const command = /kubectl .* port-forward .*/.exec(notes)[0].replace(/6379$/, ':6379');
  const forward = spawn('sh', ['-c', `exec ${command}`]);
  onTestFinished(() => void forward.kill());
  const [, port] = /127.0.0.1:(\d+)/.exec(await once(forward.stdout, 'data'));
  const redis = new Redis({ host: '127.0.0.1', port: Number(port), password: await space.password() });
  onTestFinished(() => redis.disconnect());
  expect(await redis.set('forwarded', 'yes')).toBe('OK');
});

const upgraded = {
  redis: {
    config: 'hz 20',
    maxmemoryPercent: 50,
    resources: { requests: { cpu: '20m', memory: '64Mi' }, limits: { memory: '512Mi' } },
  },
  metrics: { enabled: true, image: IMAGES.exporter, resources: { requests: null } },
  commonLabels: { team: 'shop' },
};

test('helm upgrade applies Redis settings, adds the exporter, and keeps the password', async () => {
  const password = await space.password();
  await space.switchTo('cache-1');
  await planned('helm upgrade', () => space.deploy(upgraded), { switchovers: 1 });

  expect(await space.password()).toBe(password);
  const setting = (name) => cli(password, '-h', 'cache-primary', 'CONFIG', 'GET', name);
  expect([await setting('hz'), await setting('maxmemory')]).toEqual(['hz\n20', `maxmemory\n${256 << 20}`]);
  const metrics = await space.kubectl('exec', 'client', '--', 'node', '-e', SCRAPE, 'cache-metrics');
  expect(metrics).toMatch(/^redis_up 1$/m);
  expect(metrics).toMatch(/^redis_config_maxclients \d+$/m);
});

test('a new user, and a StatefulSet that is made anew for larger volumes, restart no pod', async () => {
  const before = await podIds();
  await space.kubectl('create', 'secret', 'generic', 'cache-users', '--from-literal=reader=of-the-reader');
  await space.kubectl('delete', 'statefulset', 'cache', '--cascade=orphan');
  Object.assign(upgraded, { persistence: { size: '2Gi' }, auth: { users: { reader: { rules: '~* +get' } } } });
  await planned('a new StatefulSet', () => space.deploy(upgraded), { switchovers: 0 });

  // The kubelet updates a pod's files within a minute or so, and at once when the pod changes.
  await space.kubectl('annotate', 'pods', '-l', 'redis-autopilot/group', 'touched=now');
  for (const member of ['cache-0', 'cache-1', 'cache-2']) {
    const asReader = (...args) => cli('of-the-reader', '-h', `${member}.cache-members`, '--user', 'reader', ...args);
    await until(`the user on ${member}`, async () => (await asReader('GET', 'forwarded')) === 'yes');
    expect(await asReader('DEL', 'forwarded')).toMatch(/^NOPERM/);
  }
  expect(await podIds()).toBe(before);
});

test('eviction of the primary', async () => {
  const evict = (name) => {
    const input = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    const path = `/api/v1/namespaces/${space.name}/pods/${name}/eviction`;
    return until('the disruption budget', () => run('kubectl', ['create', '--raw', path, '-f', '-'], { input }));
  };
  await planned('eviction', evict, { switchovers: 1 });
});

test('scaling from 3 to 5 restarts nobody', async () => {
  const before = await podIds();
  await planned('scale to 5', () => space.deploy({ ...upgraded, replicas: 5 }), { size: 5, switchovers: 0 });
  expect(await podIds()).toContain(before);
});

test('scaling from 5 to 1 takes the primary away', async () => {
  await space.switchTo('cache-3');
  await space.client.confirmWith(0);
  await planned('scale to 1', () => space.deploy({ ...upgraded, replicas: 1 }), { size: 1, switchovers: 1 });
});

test('scaling from 1 to 3 brings stale volumes back', async () => {
  await space.client.confirmWith(1);
  await planned('scale to 3', () => space.deploy(upgraded), { switchovers: 0 });
});
