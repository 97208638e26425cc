// Plays the moments that a real group passes through too fast to aim at: a member that stalls in the middle of a pass.
import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { ConsulCatalog } from '../../src/features/discovery/consul/catalog.ts';
import { PrimaryService } from '../../src/features/discovery/consul/services.ts';
import { endpointAddresses } from '../../src/features/discovery/kubernetes/address.ts';
import { PodLabels } from '../../src/features/discovery/kubernetes/pods.ts';
import { PrimaryRouting } from '../../src/features/discovery/kubernetes/primary-routing.ts';
import { DiscoveryView } from '../../src/features/discovery/view.ts';
import { ConsulClient } from '../../src/adapters/consul/client.ts';
import { openStore } from '../../src/adapters/store/open.ts';
import { recordAt } from '../store/support.ts';
import { refusal } from '../support/scratch.ts';
import { sharedStore } from '../support/shared.ts';
import { clusterOf } from './cluster.ts';

const directories = {
  async kubernetes(group) {
    const { client, addService, listed } = await clusterOf(group);
    await addService();
    return { publication: new PrimaryRouting(client, group, new PodLabels(client, group)), listed };
  },
  async consul(group, env) {
    const catalog = new ConsulCatalog(new ConsulClient(env.AUTOPILOT_STORE, env), group);
    const listed = async () => (await catalog.instances(group)).map(({ host, port }) => `${host}:${port}`);
    return { publication: new PrimaryService(catalog, group), listed };
  },
};

test.each(['kubernetes', 'consul'])('on %s, only the primary of the stored record gets listed', async (kind) => {
  const group = `fencing-${randomUUID().slice(0, 8)}`;
  const env = await (await sharedStore(kind)).env();
  const store = await openStore({ store: env.AUTOPILOT_STORE, group, env });
  onTestFinished(() => store.close());
  const { publication, listed } = await directories[kind](group, env);

  /** Gives the view of a member that believes for ever in the primary of this epoch. */
  async function elect(epoch, groupId = 'first') {
    const record = recordAt(epoch, { epoch, groupId });
    await store.compareAndSet(record, (await store.read()).version);
    const primary = { name: `redis-${epoch}`, host: `198.19.0.${epoch}`, redisPort: 6379 };
    return new DiscoveryView({ store, status: () => ({ record, primary, members: [], troubles: [] }) });
  }

  const [first, second] = [await elect(1), await elect(2)];
  expect(await publication.reconcile(second)).toBe(true);
  expect(await publication.reconcile(first)).toBe(false);
  expect(await listed()).toEqual(['198.19.0.2:6379']);

  const stalling = await elect(3, 'second');
  const confirm = stalling.confirm.bind(stalling);
  stalling.confirm = async (record) => {
    const version = await confirm(record);
    await publication.reconcile(await elect(4, 'second'));
    return version;
  };
  expect(await publication.reconcile(stalling)).toBe(false);
  expect(await listed()).toEqual(['198.19.0.4:6379']);

  expect(await publication.reconcile(await elect(1, 'third'))).toBe(true);
  expect(await listed()).toEqual(['198.19.0.1:6379']);
});

test('an endpoint is an IP address that the Service can use', async () => {
  expect(await endpointAddresses('localhost', null, ['IPv4'])).toContain('127.0.0.1');
  expect(await endpointAddresses('FD00:0:0::0001', null, ['IPv4', 'IPv6'])).toEqual(['fd00::1']);
  expect(await refusal(() => endpointAddresses('fd00::1', null, ['IPv4']))).toContain('has no IPv4 address');
});
