// A plain HTTP server stands in for the API server, so that a test can choose the Retry-After and count the requests.
// The failover has the real one, behind a relay that stands in for its limits.
import { expect, test } from 'vitest';
import { KubernetesClient } from '../../src/adapters/kubernetes/client.ts';
import { ApiServerConfig } from '../../src/adapters/kubernetes/client-node/config.ts';
import { ObjectClient } from '../../src/adapters/kubernetes/client-node/object-client.ts';
import { RetryAfter } from '../../src/adapters/kubernetes/retry-after.ts';
import { dependsOnStore } from '../../src/agent/store-calls.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { inPods } from '../discovery/cluster.ts';
import { until } from '../discovery/until.ts';
import { scenario, troubleOf } from '../support/scenario.ts';
import { relayFor, serveAsApi } from './api-relay.ts';

/** Refuses the first request, and whichever comes before the wait that it asked for is over. */
async function startServer(seconds, onTestFinished) {
  const statuses = [];
  let openAtMs;
  const listener = (_request, response) => {
    // Node's timers may end a moment early.
    openAtMs ??= performance.now() + seconds * 1000 - 20;
    statuses.push(performance.now() < openAtMs ? 429 : 200);
    response.writeHead(statuses.at(-1), { 'retry-after': seconds, 'content-type': 'application/json' }).end('{}');
  };
  return { statuses, env: await serveAsApi(listener, onTestFinished) };
}

const GET = { method: 'GET', path: '/' };

test.concurrent("the agent's client sits out a short wait, and asks again", async ({ onTestFinished }) => {
  const { statuses, env } = await startServer(1, onTestFinished);
  expect((await (await KubernetesClient.open(env)).call(GET)).status).toBe(200);
  expect(statuses).toEqual([429, 200]);
});

test.concurrent('it sends nothing during a long wait, until writes depend on it', async ({ onTestFinished }) => {
  const { statuses, env } = await startServer(30, onTestFinished);
  const client = await KubernetesClient.open(env);
  for (let calls = 0; calls < 5; calls++) expect((await client.call(GET)).status).toBe(429);
  expect(statuses).toEqual([429]);
  client.hurryWhile(() => statuses.length === 1);
  await client.call(GET);
  expect(statuses).toEqual([429, 429]);
});

test.concurrent(
  "the operator's client waits for as long as it is asked to, beyond its deadline",
  async ({ onTestFinished }) => {
    const { statuses, env } = await startServer(2, onTestFinished);
    const options = { timeoutMs: 1500, kinds: { Pod: { plural: 'pods' } } };
    const client = new ObjectClient(await ApiServerConfig.load(env, 'test'), options);
    await client.read({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace: 'a', name: 'a' } });
    expect(statuses).toEqual([429, 200]);
  },
);

scenario(
  'under sustained 429s a group fails over, and moves the label',
  { store: 'kubernetes' },
  async (group, onEnd) => {
    const cluster = await inPods(group);
    await cluster.addService({ selector: { 'redis-autopilot/role': 'primary' } });
    const overloads = await Promise.all(group.hosts.map((host) => relayFor(host, onEnd)));
    const { primary, replicas } = await group.start();
    await until(() => cluster.labels(primary.name), 'primary false');

    for (const overload of overloads) overload();
    for (const host of replicas) await troubleOf(host, 'store-unavailable');
    await primary.kill();
    const isFound = async (host) =>
      (await host.status()).writable && (await cluster.labels(host.name)) === 'primary false';
    // One wait as long as the server asks for would outlast this.
    await waitFor(
      'a new primary with the label',
      async () => (await Promise.all(replicas.map(isFound))).includes(true),
      { timeoutMs: 30_000 },
    );
    expect(await cluster.labels(primary.name)).toBe('parked false');
  },
);

test.each([
  [undefined, 1],
  ['0', 1],
  ['soon', 1],
  ['-5', 1],
  ['8', 8],
  ['86400', 32],
  ['Fri, 31 Dec 2100 23:59:59 GMT', 32],
])('Retry-After: %s is a wait of %i s', (header, seconds) => {
  const retryAfter = new RetryAfter();
  retryAfter.onRefusal(header);
  expect(Math.ceil(retryAfter.leftMs() / 1000)).toBe(seconds);
});

test('writes depend on the store in an election, without a voter and in a stop, and not in a sound group', () => {
  const record = { state: 'serving', members: [{}, {}], roster: [{ standing: 'voter' }] };
  const sound = { primary: {}, record, members: [] };
  expect(dependsOnStore(sound)).toBe(false);
  expect(dependsOnStore({ ...sound, record: { ...record, members: [{}], roster: [] } })).toBe(false);
  expect(dependsOnStore({ ...sound, primary: null })).toBe(true);
  expect(dependsOnStore({ ...sound, record: { ...record, roster: [] } })).toBe(true);
  expect(dependsOnStore({ ...sound, members: [{ stopping: true, reachable: true }] })).toBe(true);
});
