// A plain HTTP server stands in for the API server, so that a test can choose the Retry-After and count the requests.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { KubernetesClient } from '../../src/adapters/kubernetes/client.ts';
import { ApiServerConfig } from '../../src/adapters/kubernetes/client-node/config.ts';
import { ObjectClient } from '../../src/adapters/kubernetes/client-node/object-client.ts';
import { RetryAfter } from '../../src/adapters/kubernetes/retry-after.ts';
import { dependsOnStore } from '../../src/agent/store-calls.ts';
import { scratchFile } from '../support/scratch.ts';

/** Refuses the first request, and whichever comes before the wait that it asked for is over. */
async function startServer(seconds, onTestFinished) {
  const statuses = [];
  let openAtMs;
  const server = createServer((_request, response) => {
    // Node's timers may end a moment early.
    openAtMs ??= performance.now() + seconds * 1000 - 20;
    statuses.push(performance.now() < openAtMs ? 429 : 200);
    response.writeHead(statuses.at(-1), { 'retry-after': seconds, 'content-type': 'application/json' }).end('{}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, 'insecure-skip-tls-verify': true };
  const kubeconfig = {
    clusters: [{ name: 'a', cluster }],
    users: [{ name: 'a', user: {} }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    'current-context': 'a',
  };
  return { statuses, env: { KUBECONFIG: scratchFile('kubeconfig', JSON.stringify(kubeconfig)) } };
}

const GET = { method: 'GET', path: '/' };

test("the agent's client sits out a short wait, and asks again", async ({ onTestFinished }) => {
  const { statuses, env } = await startServer(1, onTestFinished);
  expect((await (await KubernetesClient.open(env)).call(GET)).status).toBe(200);
  expect(statuses).toEqual([429, 200]);
});

test('it sends nothing during a long wait, until writes depend on it', async ({ onTestFinished }) => {
  const { statuses, env } = await startServer(30, onTestFinished);
  const client = await KubernetesClient.open(env);
  for (let calls = 0; calls < 5; calls++) expect((await client.call(GET)).status).toBe(429);
  expect(statuses).toEqual([429]);
  client.hurryWhile(() => statuses.length === 1);
  await client.call(GET);
  expect(statuses).toEqual([429, 429]);
});

test("the operator's client waits for as long as it is asked to, beyond its deadline", async ({ onTestFinished }) => {
  const { statuses, env } = await startServer(2, onTestFinished);
  const options = { timeoutMs: 1500, kinds: { Pod: { plural: 'pods' } } };
  const client = new ObjectClient(await ApiServerConfig.load(env, 'test'), options);
  await client.read({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace: 'a', name: 'a' } });
  expect(statuses).toEqual([429, 200]);
});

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
  const sound = { primary: {}, record, members: [], troubles: [] };
  expect(dependsOnStore(sound)).toBe(false);
  expect(dependsOnStore({ ...sound, record: { ...record, members: [{}], roster: [] } })).toBe(false);
  expect(dependsOnStore({ ...sound, primary: null })).toBe(true);
  expect(dependsOnStore({ ...sound, record: { ...record, roster: [] } })).toBe(true);
  expect(dependsOnStore({ ...sound, members: [{ stopping: true, reachable: true }] })).toBe(true);
});
