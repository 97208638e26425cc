// Routing by label, in the moments that a real group passes through too fast to aim at.
import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { KubernetesClient } from '../../src/adapters/kubernetes/client.ts';
import { openStore } from '../../src/adapters/store/open.ts';
import { UserError } from '../../src/base/errors.ts';
import { PodLabels } from '../../src/features/discovery/kubernetes/pods.ts';
import { PrimaryRouting } from '../../src/features/discovery/kubernetes/primary-routing.ts';
import { ListingCheck } from '../../src/features/discovery/listing-check.ts';
import { DiscoveryView } from '../../src/features/discovery/view.ts';
import { recordAt } from '../store/support.ts';
import { refusal } from '../support/scratch.ts';
import { sharedStore } from '../support/shared.ts';
import { clusterOf } from './cluster.ts';

async function twoPods(selector = { 'redis-autopilot/role': 'primary' }) {
  const group = `labels-${randomUUID().slice(0, 8)}`;
  const env = await (await sharedStore('kubernetes')).env();
  const store = await openStore({ store: 'kubernetes', group, env });
  onTestFinished(() => store.close());
  const cluster = await clusterOf(group);
  const members = [0, 1].map((index) => ({
    ...recordAt(1).members[0],
    name: `${group}-${index}`,
    host: `198.19.0.${index + 1}`,
  }));
  for (const { name, host } of members) await cluster.addPod(name, [host]);
  await cluster.addService({ selector });
  const client = await KubernetesClient.open(env);
  const pods = new PodLabels(client, group, { of: () => ({}) });

  /** Gives the view of the winner, which believes in that for ever, but for `changes` to its status. */
  async function elect(epoch, index) {
    const { name } = members[index];
    const base = recordAt(epoch, { epoch, members });
    const record = { ...base, state: 'serving', election: null, primary: { name, runId: 'r', epoch, firstOffset: 0 } };
    await store.compareAndSet(record, (await store.read()).version);
    const status = { name, epoch, record, role: 'primary', readable: false, members: [], troubles: [] };
    return (changes) =>
      new DiscoveryView({ store, status: () => ({ ...status, primary: members[index], ...changes }) });
  }
  const roles = () => Promise.all(members.map(async ({ name }) => (await cluster.labels(name)).split(' ')[0]));
  return { group, store, cluster, pods, routing: new PrimaryRouting(client, group, pods), elect, roles };
}

test('a deposed primary that thaws neither takes the label back nor takes it off the new one', async () => {
  const { pods, routing, elect, roles } = await twoPods();
  const first = await elect(1, 0);
  await routing.reconcile(first());
  const second = await elect(2, 1);
  expect(await routing.reconcile(second())).toBe(true);
  expect(await roles()).toEqual(['parked', 'primary']);
  expect([await routing.reconcile(first()), await pods.reconcile(first())]).toEqual([false, false]);
  expect(await roles()).toEqual(['parked', 'primary']);
});

test("the primary's sidecar keeps the label while it starts, and gives it up in an election", async () => {
  const { pods, routing, elect, roles } = await twoPods();
  const viewWith = await elect(1, 0);
  await routing.reconcile(viewWith());
  const parked = { role: 'parked', primary: null };
  for (const changes of [{ ...parked, record: null }, parked]) await pods.reconcile(viewWith(changes));
  expect((await roles())[0]).toBe('primary');
  await pods.reconcile(viewWith({ ...parked, record: { ...viewWith().status().record, state: 'electing' } }));
  expect((await roles())[0]).toBe('parked');
});

test("a replica labels the primary's pod, but not one that has replaced it at another address", async () => {
  const { group, cluster, routing, elect, roles } = await twoPods();
  const viewWith = await elect(1, 0);
  const moveTo = (ip) =>
    cluster.call('PATCH', `/api/v1/namespaces/${cluster.client.namespace}/pods/${group}-0/status`, {
      status: { podIP: ip, podIPs: [{ ip }] },
    });
  for (const [ip, role] of [
    ['198.19.0.9', 'undefined'],
    ['198.19.0.1', 'primary'],
  ]) {
    await moveTo(ip);
    await routing.reconcile(viewWith({ name: `${group}-1`, role: 'replica' }));
    expect((await roles())[0]).toBe(role);
  }
});

test.each([
  [{ app: 'redis' }, 'Its selector lacks redis-autopilot/role=primary'],
  [{ app: 'redis', 'redis-autopilot/role': 'primary' }, 'Its selector does not match the pod'],
])('a Service with the selector %j cannot lead to the primary', async (selector, message) => {
  const { routing, elect } = await twoPods(selector);
  const viewWith = await elect(1, 0);
  expect(await refusal(() => routing.reconcile(viewWith()))).toContain(message);
});

test('a listing is urgent while its change waits for the store, and not if there never was a Service', async () => {
  const { group, store, cluster, routing, elect } = await twoPods();
  const view = (await elect(1, 0))();
  const check = new ListingCheck(routing);
  const isPendingAfterPass = async () => {
    const status = view.status();
    await routing.reconcile(view).then(
      () => check.onDone(status),
      (error) => check.onFailed(status, error),
    );
    return check.isPending(status);
  };
  await cluster.deleteService();
  expect(await isPendingAfterPass()).toBe(false);
  await cluster.addService({ selector: { 'redis-autopilot/role': 'primary' } });
  expect(await isPendingAfterPass()).toBe(false);

  const unlabel = { metadata: { labels: { 'redis-autopilot/role': 'parked' } } };
  await cluster.call('PATCH', `/api/v1/namespaces/${cluster.client.namespace}/pods/${group}-0`, unlabel);
  store.read = () => Promise.reject(new UserError('The API server answered 429.', ''));
  expect(await isPendingAfterPass()).toBe(true);
});
