import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { roleRules } from '../../src/tools/lab/servers/kubernetes.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failedOver, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { clusterOf, inPods } from './cluster.ts';
import { until } from './until.ts';

const addressOf = (host) => `${host.host}:${host.redisPort}`;

const options = { store: 'kubernetes', network: true };

scenario('the Services follow a lost host and a cut-off replica, unaided by either', options, async (group) => {
  const cluster = await inPods(group);
  const service = await cluster.addService();
  const before = await group.start();
  await until(cluster.listed, [addressOf(before.primary)]);
  await until(() => cluster.labels(before.primary.name), 'primary false');
  for (const { name } of before.replicas) await until(() => cluster.labels(name), 'replica true');
  expect(await cluster.slice()).toMatchObject({
    metadata: {
      labels: { 'kubernetes.io/service-name': `${group.name}-primary` },
      annotations: { 'redis-autopilot/epoch': String(before.record.epoch) },
      ownerReferences: [{ kind: 'Service', uid: service.metadata.uid }],
    },
    endpoints: [{ nodeName: 'node', targetRef: { name: before.primary.name }, conditions: { ready: true } }],
    ports: [{ name: 'redis' }],
  });

  for (const host of group.hosts) {
    const server = async () => (await cluster.pod(host.name)).metadata.annotations?.['redis-autopilot/server'];
    await until(server, `Redis ${await host.info('redis_version')}`);
  }

  const lagOf = async ({ name }) => (await cluster.pod(name)).metadata.annotations['redis-autopilot/lag-seconds'];
  await until(() => Promise.all([before.primary, ...before.replicas].map(lagOf)), [undefined, '0', '0']);

  const versions = async () => {
    const objects = await Promise.all([cluster.slice(), ...group.hosts.map(({ name }) => cluster.pod(name))]);
    return objects.map(({ metadata }) => metadata.resourceVersion);
  };
  const idle = await versions();
  const writer = await group.write(5);
  await outlast(2);
  await writer.stop();
  expect(await versions()).toEqual(idle);

  await group.silence(before.primary);
  const after = await failedOver(group, before, before.replicas);
  await until(cluster.listed, [addressOf(after.primary)]);
  await until(() => cluster.labels(before.primary.name), 'parked false');
  await until(() => cluster.labels(after.primary.name), 'primary false');
  await until(async () => (await cluster.events()).length, after.record.history.length);
  expect((await cluster.events()).find(({ reason }) => reason === 'Failover')).toMatchObject({
    type: 'Warning',
    message: expect.stringMatching(`took over from ${before.primary.name} in epoch \\d+: .* has not answered`),
  });

  const [replica] = after.replicas;
  await until(() => cluster.labels(replica.name), 'replica true');
  await group.partition(replica, ['peers', 'store']);
  await until(() => cluster.labels(replica.name), 'parked false');
  await group.heal();
  await until(() => cluster.labels(replica.name), 'replica true');
});

scenario('a thawed primary stays out, and a dead one leaves even without an election', options, async (group) => {
  const cluster = await inPods(group);
  await cluster.addService();
  const before = await group.start();
  await until(cluster.listed, [addressOf(before.primary)]);

  before.primary.freeze();
  const after = await failedOver(group, before, before.replicas);
  await until(cluster.listed, [addressOf(after.primary)]);
  const { resourceVersion } = (await cluster.slice()).metadata;
  before.primary.thaw();
  await until(() => cluster.labels(before.primary.name), 'replica true');
  expect((await cluster.slice()).metadata.resourceVersion).toBe(resourceVersion);

  const { primary, replicas } = await group.settled();
  await Promise.all([primary.kill(), replicas[0].kill()]);
  await until(cluster.listed, []);
  for (const { name } of [primary, replicas[0]]) await until(() => cluster.labels(name), 'parked false');

  await succeed(group, 'failover', '--force', '--to', replicas[1].name);
  await until(cluster.listed, [addressOf(replicas[1])]);
  await waitFor('a warning', async () =>
    (await cluster.events()).some(({ type, reason }) => type === 'Warning' && reason === 'LossyFailover'),
  );
});

const named = { store: 'kubernetes', size: 1, env: { AUTOPILOT_ADVERTISE: 'localhost' } };

scenario('a Service may come late or anew with IPv6, and only its loss is a trouble', named, async (group) => {
  const cluster = await inPods(group, () => ['198.19.0.1', 'fd00::1']);
  const { primary } = await group.start();
  const told = () => group.journal.text().match(/There is no such Service/g);
  await waitFor('the log to say why', told);
  const [doctor] = await Promise.all([primary.cli(['doctor']), outlast(2)]);
  expect(doctor.stdout).toMatch(/warn .*There is no Service/i);
  expect(doctor.stdout).not.toContain('unpublished');
  expect(told()).toHaveLength(1);
  expect(group.journal.text()).toMatch(/no such Service.*AUTOPILOT_DISCOVERY=false .* the pods' labels/);
  expect((await primary.status()).troubles).toEqual([]);

  await cluster.addService();
  await until(cluster.listed, [`198.19.0.1:${primary.redisPort}`]);
  await cluster.deleteSlice();
  await until(cluster.listed, [`198.19.0.1:${primary.redisPort}`]);

  await cluster.deleteService();
  await troubleOf(primary, 'unpublished');
  const annotation = async () => (await cluster.pod(primary.name)).metadata.annotations['redis-autopilot/unpublished'];
  expect(await waitFor('the pod to say why', annotation)).toContain('There is no such Service');
  const service = await cluster.addService({ ipFamilies: ['IPv6'] });
  await until(annotation, undefined);
  await until(cluster.listed, [`fd00::1:${primary.redisPort}`]);
  expect((await cluster.slice()).metadata.ownerReferences).toMatchObject([{ uid: service.metadata.uid }]);

  await primary.stop();
  expect(await cluster.listed()).toEqual([]);
  expect(await cluster.labels(primary.name)).toBe('parked false');
});

scenario(
  'with rights to the Lease alone, an agent says so once and serves',
  { store: 'kubernetes', size: 1 },
  async (group) => {
    const { call, client, addService, slice } = await clusterOf(group.name);
    await addService();
    const { namespace } = client;
    const metadata = { name: group.name };
    const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
    const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}`;
    const rules = roleRules(group.name).filter(({ resources }) => resources.includes('leases'));
    const subjects = [{ kind: 'ServiceAccount', namespace, ...metadata }];
    await call('POST', accounts, { metadata });
    await call('POST', `${rbac}/roles`, { metadata, rules });
    await call('POST', `${rbac}/rolebindings`, { metadata, roleRef: { kind: 'Role', ...metadata }, subjects });
    const { token } = (await call('POST', `${accounts}/${group.name}/token`, { spec: {} })).status;
    const [{ env }] = group.hosts;
    const kubeconfig = JSON.parse(readFileSync(env.KUBECONFIG, 'utf8'));
    kubeconfig.users[0].user = { token };
    writeFileSync((env.KUBECONFIG = join(group.dir, 'kubeconfig')), JSON.stringify(kubeconfig));

    const { primary } = await group.start();
    const refused = () =>
      [...group.journal.text().matchAll(/Discovery does not.* allows \w+ on (\w+)/g)].map((m) => m[1]);
    await until(() => refused().sort(), ['events', 'pods', 'services']);
    await outlast(2);
    expect(refused()).toHaveLength(3);
    expect((await primary.status()).troubles).toEqual([]);
    expect(await slice()).toBeNull();
    expect(await primary.redis('SET', 'key', 'value')).toBe('OK');
  },
);
