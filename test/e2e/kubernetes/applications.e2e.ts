// The application suite through the chart's real Services. test/applications/README.md has the method.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { expectForAll, UNHARMED, UNNOTICED } from '../../applications/expectations.ts';
import { useNamespace } from '../support/cluster.ts';
import { bundled, startRemote } from '../support/remote.ts';
import { IMAGES, ROOT, until } from '../support/shell.ts';

const ROLLOUTS = Number(process.env.ROLLOUTS ?? 1);
const PROGRAMS = join(ROOT, 'test/applications/programs');

const space = useNamespace('jobs');
let suite;
let options;
let churning;
let done = false;

/** kube-proxy changes its rules once a second at most, so another Service that keeps changing makes ours late. */
async function churn() {
  await space.apply(
    JSON.stringify({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'other' }, spec: { ports: [{ port: 80 }] } }),
  );
  const endpoints = [{ addresses: [(await space.get('pods', 'applications')).status.podIP] }];
  const metadata = { name: 'other', labels: { 'kubernetes.io/service-name': 'other' } };
  const slice = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', metadata, addressType: 'IPv4', endpoints };
  await space.apply(JSON.stringify(slice));
  for (let count = 0; !done; count++) {
    await space.api.patch('endpointslices', 'other', { ports: [{ name: '', port: 8000 + (count % 1000) }] });
    await sleep(300);
  }
}

beforeAll(async () => {
  await space.deploy({ proxy: { enabled: true } });
  await Promise.all([space.settled(), space.proxyReady(), space.startClientPod('applications', IMAGES.applications)]);
  churning = churn();
  const files = Object.fromEntries(
    readdirSync(PROGRAMS).map((name) => [name, readFileSync(join(PROGRAMS, name), 'utf8')]),
  );
  files['node.js'] = await bundled(join(PROGRAMS, 'node.js'));
  suite = await startRemote(space.execIn('applications'), 'applications-program.ts');
  options = { files, host: 'jobs-primary', password: await space.password() };
});

afterAll(async () => {
  done = true;
  suite?.stop();
  await churning;
});

async function through({ task, onTestFailed }, event, expected) {
  onTestFailed(async () => console.log(await suite.ask('log')));
  await suite.ask('begin');
  await suite.ask('log');
  await event();
  expectForAll(task.name, await suite.ask('end'), expected);
}

/** `action` leaves at most one change of primary to come. */
async function move(action) {
  const { epoch, primary } = await space.record();
  await action(primary.name);
  await until('a new primary', async () => (await space.record()).epoch > epoch);
  await space.settled();
}

const switchover = () => move((primary) => space.switchTo(primary === 'jobs-1' ? 'jobs-2' : 'jobs-1'));

const rollout = () =>
  move(async (primary) => {
    await space.kubectl('rollout', 'restart', 'statefulset/jobs');
    // A rollout begins with jobs-2. From there the primary can only move to a member that has yet to restart.
    if (primary === 'jobs-2') await space.settled();
  });

const MOVES = [
  ['switchover', switchover],
  ...Array.from({ length: ROLLOUTS }, (_, at) => [`kubectl rollout restart ${at + 1}`, rollout]),
];

describe('directly', () => {
  beforeAll(() => suite.ask('start', { ...options, sentinels: ['jobs-sentinel:26379'], masterName: 'jobs' }));

  for (const [name, event] of MOVES) test(name, (context) => through(context, event, UNHARMED));
});

// These run after the others and not beside them, since a direct move needs a moment when all workers are idle.
describe('through the proxy', () => {
  beforeAll(() => suite.ask('start', { ...options, proxyHost: 'jobs-proxy', addresses: ['proxy'] }));

  async function onOneConnection(event) {
    await suite.ask('beginCount', { host: 'jobs-proxy', redisPort: 6379, password: options.password });
    await event();
    await suite.ask('endCount');
  }

  for (const [name, event] of MOVES) test(name, (context) => through(context, () => onOneConnection(event), UNNOTICED));

  test('a rollout of the proxy', async (context) => {
    const pods = async () => (await space.get('pods')).items.map(({ metadata }) => metadata.name);
    const old = (await pods()).filter((name) => name.startsWith('jobs-proxy-'));
    expect(old).toHaveLength(2);
    const replace = async () => {
      await space.kubectl('rollout', 'restart', 'deployment/jobs-proxy');
      await until('the old copies to go', async () => !(await pods()).some((name) => old.includes(name)));
    };
    await through(context, replace, UNHARMED);
  });
});
