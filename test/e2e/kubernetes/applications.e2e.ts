// The application suite through the chart's real Services. test/applications/README.md has the method.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { expectForAll, UNHARMED, UNNOTICED } from '../../applications/expectations.ts';
import { useNamespace } from '../support/cluster.ts';
import { bundled, startRemote } from '../support/remote.ts';
import { IMAGES, ROOT, until } from '../support/shell.ts';

const ROLLOUTS = Number(process.env.ROLLOUTS ?? 1);
const PROGRAMS = join(ROOT, 'test/applications/programs');
/** A writer and two kinds of worker. test/applications takes all nine through a proxy, which here is too much for two processors. */
const proxyLibraries = ['ioredis', 'Sidekiq', 'RQ'];

const space = useNamespace('jobs');
let suite;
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
  const addresses = {
    host: 'jobs-primary',
    proxyHost: 'jobs-proxy',
    sentinels: ['jobs-sentinel:26379'],
    masterName: 'jobs',
  };
  await suite.ask('start', { files, proxyLibraries, ...addresses, password: await space.password() });
});

afterAll(async () => {
  done = true;
  suite?.stop();
  await churning;
});

async function begin({ onTestFailed }) {
  onTestFailed(async () => console.log(await suite.ask('log')));
  await suite.ask('begin');
  await suite.ask('log');
}

async function end({ task }, expected) {
  const [direct, proxied] = await suite.ask('end');
  expectForAll(task.name, direct, UNHARMED);
  expectForAll(`${task.name}, through the proxy`, proxied, expected);
}

/** `move` leaves at most one change of primary to come. */
async function through(context, move) {
  await begin(context);
  await suite.ask('beginCount');
  const { epoch } = await space.record();
  await move();
  await until('a new primary', async () => (await space.record()).epoch > epoch);
  await space.settled();
  await end(context, UNNOTICED);
  await suite.ask('endCount');
}

test('switchover', async (context) => {
  const target = (await space.primary()) === 'jobs-1' ? 'jobs-2' : 'jobs-1';
  await through(context, () => space.switchTo(target));
});

for (let run = 1; run <= ROLLOUTS; run++) {
  test(`kubectl rollout restart ${run}`, (context) =>
    through(context, async () => {
      const first = await space.primary();
      await space.kubectl('rollout', 'restart', 'statefulset/jobs');
      // A rollout begins with jobs-2. From there the primary can only move to a member that has yet to restart.
      if (first === 'jobs-2') await space.settled();
    }));
}

test('a rollout of the proxy', async (context) => {
  const pods = async () => (await space.get('pods')).items.map(({ metadata }) => metadata.name);
  const old = (await pods()).filter((name) => name.startsWith('jobs-proxy-'));
  expect(old).toHaveLength(2);
  await begin(context);
  await space.kubectl('rollout', 'restart', 'deployment/jobs-proxy');
  await until('the old copies to go', async () => !(await pods()).some((name) => old.includes(name)));
  await end(context, UNHARMED);
});
