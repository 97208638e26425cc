import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { describeError } from '../../src/base/errors.ts';
import { watchService } from '../../src/adapters/service-watch/watch.ts';
import { adminOf } from '../../src/tools/lab/servers/admin.ts';
import { StoreProxy } from '../../src/tools/lab/store-proxy.ts';
import { refusal } from '../support/scratch.ts';
import { sharedStore } from '../support/shared.ts';
import { clusterOf } from './cluster.ts';

afterEach(() => vi.unstubAllEnvs());

async function watch(env, name) {
  for (const [variable, value] of Object.entries(env)) vi.stubEnv(variable, value);
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  const [changes, errors] = [[], []];
  const onChange = (endpoints) => changes.push(endpoints.map(({ host, port }) => `${host}:${port}`).join());
  const onError = (error) => errors.push(describeError(error));
  await watchService({ store: env.AUTOPILOT_STORE }, name, onChange, controller.signal, onError);
  return { changes, errors, sees: (...wanted) => expect.poll(() => changes).toEqual(wanted) };
}

test('follows the passing instances of a Consul service, through an outage', async () => {
  const store = await sharedStore('consul');
  const proxy = await StoreProxy.start('127.0.0.1', store);
  onTestFinished(() => proxy.close());
  const env = await store.adminEnv();
  const admin = adminOf(`http://${store.host}:${store.port}/v1`, env.CONSUL_HTTP_TOKEN);
  const register = (Port, Status, Tags = []) => {
    const body = { ID: `watched-${Port}`, Name: 'watched', Port, Tags, Check: { TTL: '1h', Status } };
    return admin('PUT', '/agent/service/register', { body });
  };
  const through = { ...env, AUTOPILOT_STORE: `consul://127.0.0.1:${proxy.endpoint.port}` };
  const { sees, errors } = await watch(through, 'watched');
  await sees('');
  await register(81, 'critical');
  await register(82, 'passing');
  await sees('', '127.0.0.1:82');

  proxy.interrupt('reset');
  await expect.poll(() => errors[0]).toContain('Cannot reach Consul');
  proxy.restore();
  await register(80, 'passing', ['blue']);
  await sees('', '127.0.0.1:82', '127.0.0.1:80,127.0.0.1:82');
  await (await watch(env, { service: 'watched', tag: 'blue' })).sees('127.0.0.1:80');
});

test("follows the ready endpoints in all of a Kubernetes Service's slices", async () => {
  const { call, slices } = await clusterOf('watched');
  const add = (name, endpoints) =>
    call('POST', slices, {
      metadata: { name, labels: { 'kubernetes.io/service-name': 'watched' } },
      addressType: 'IPv4',
      ports: [{ port: 80 }],
      endpoints,
    });
  await add('watched-a', [{ addresses: ['198.19.0.2'] }, { addresses: ['198.19.0.3'], conditions: { ready: false } }]);
  const { sees } = await watch(await (await sharedStore('kubernetes')).adminEnv(), 'watched');
  await sees('198.19.0.2:80');
  await call('PATCH', `${slices}/watched-a`, { metadata: { annotations: { note: 'no change of endpoints' } } });
  await add('watched-b', [{ addresses: ['198.19.0.1'], conditions: { ready: true } }]);
  await call('DELETE', `${slices}/watched-a`);
  await sees('198.19.0.2:80', '198.19.0.1:80,198.19.0.2:80', '198.19.0.1:80');
});

test('names the permission that a watch lacks', async () => {
  const { errors, changes } = await watch(await (await sharedStore('kubernetes')).env(), 'watched');
  await expect.poll(() => errors[0]).toContain('list and watch on endpointslices');
  expect(changes).toEqual([]);
});

test.each([
  ['file:///tmp/store', 'db', 'this store has no services'],
  ['kubernetes', 'db,app=other', 'cannot name a service'],
])('refuses a watch on %s of %j', async (store, name, cause) => {
  expect(await refusal(() => watch({ AUTOPILOT_STORE: store }, name))).toContain(cause);
});
