import { Resolver } from 'node:dns/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { RECHECK_MS } from '../../src/features/discovery/publication-loop.ts';
import { Group } from '../../src/tools/lab/group.ts';
import { adminOf } from '../../src/tools/lab/servers/admin.ts';
import { consulPolicy } from '../../src/tools/lab/servers/consul.ts';
import { startStoreServer } from '../support/store-server.ts';
import { following, move, standbyOf } from '../standby/outside.ts';
import { failedOver, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { scratchDir } from '../support/scratch.ts';
import { bundle, sharedStore } from '../support/shared.ts';
import { until } from './until.ts';

const portsOf = (...hosts) => hosts.map(({ redisPort }) => redisPort).sort();

async function consulOf(store) {
  const env = await store.adminEnv();
  const resolver = new Resolver({ timeout: 5000, tries: 2 });
  resolver.setServers([env.CONSUL_DNS_ADDR]);
  const orNone = (error) => (['ENOTFOUND', 'ENODATA'].includes(error.code) ? [] : Promise.reject(error));
  const admin = adminOf(`http://${store.host}:${store.port}/v1`, env.CONSUL_HTTP_TOKEN);
  return {
    admin,
    health: async (service) => JSON.parse(await admin('GET', `/health/service/${service}`)),
    addresses: (service) => resolver.resolve4(`${service}.service.consul`).catch(orNone),
    async ports(service) {
      const answers = await resolver.resolveSrv(`${service}.service.consul`).catch(orNone);
      return answers.map(({ port }) => port).sort();
    },
  };
}

scenario('DNS follows a lost host and a cut-off replica', { store: 'consul', network: true }, async (group) => {
  const consul = await consulOf(await sharedStore('consul'));
  const primary = () => consul.addresses(`primary.${group.name}`);
  const replicas = () => consul.ports(`replica.${group.name}-replica`);
  const before = await group.start();
  await until(primary, [before.primary.host]);
  await until(replicas, portsOf(...before.replicas));

  await group.silence(before.primary);
  const after = await failedOver(group, before, before.replicas);
  await until(primary, [after.primary.host]);
  await until(replicas, portsOf(...after.replicas));
  expect(await consul.health(group.name)).toHaveLength(1);

  await group.partition(after.replicas[0], ['peers', 'store']);
  await until(replicas, []);
  await group.heal();
  await until(replicas, portsOf(...after.replicas));

  await group.leave(after.replicas[0]);
  expect(await consul.health(`${group.name}-replica`)).toEqual([]);
});

scenario(
  'a primary stays in DNS without its sidecar, but not once dead',
  { store: 'consul', mode: 'sidecar' },
  async (group) => {
    const consul = await consulOf(await sharedStore('consul'));
    const { primary, replicas } = await group.start();
    await until(() => consul.ports(group.name), portsOf(primary));
    const listed = await consul.health(group.name);

    await primary.signalAgent('SIGKILL');
    await outlast(5);
    expect(await consul.health(group.name)).toEqual(listed);

    await Promise.all([primary.kill(), replicas[0].kill()]);
    await until(() => consul.ports(group.name), []);
    await until(() => consul.ports(`${group.name}-replica`), []);
  },
);

move("a standby's dead replica leaves DNS", async (lab) => {
  const store = await sharedStore('consul');
  const consul = await consulOf(store);
  const source = await lab.redis();
  const group = await lab.group({ store, env: standbyOf(source) });
  const listed = () => consul.ports(`${group.name}-replica`);
  const primary = await following(group.hosts, source);
  const [dead, other] = group.hosts.filter((host) => host !== primary);
  await until(listed, portsOf(dead, other));
  expect((await primary.http('/metrics')).body).toMatch(/^redis_autopilot_standby\S* 1$/m);

  // By then each member has published that there is no primary, which also withdraws the absent, but only once.
  await outlast(6);
  await dead.kill();
  await until(listed, portsOf(other));
  expect(await consul.ports(group.name)).toEqual([]);
});

scenario(
  'with discovery off, nothing is registered',
  { store: 'consul', size: 1, env: { AUTOPILOT_DISCOVERY: 'off' } },
  async (group) => {
    const consul = await consulOf(await sharedStore('consul'));
    await group.start();
    await outlast(1);
    expect(await consul.health(group.name)).toEqual([]);
  },
);

test('on the documented policy, an idle group writes nothing, and lost services come back', async ({
  onTestFinished,
}) => {
  const store = await startStoreServer('consul', { dir: scratchDir(), group: 'orders' });
  onTestFinished(() => store.stop());
  const group = new Group({ main: await bundle(), store, name: 'orders', size: 2 });
  onTestFinished(() => group.close());
  const consul = await consulOf(store);
  const listed = () => Promise.all([consul.ports('orders'), consul.ports('orders-replica')]);
  const before = await group.start();
  await until(listed, [portsOf(before.primary), portsOf(...before.replicas)]);

  // Any write takes an index of Consul's log, even one that changes nothing. Consul makes a few of its own.
  const lastIndex = async () => JSON.parse(await consul.admin('GET', '/agent/self')).Stats.raft.last_log_index;
  await until(async () => {
    const index = await lastIndex();
    await sleep(RECHECK_MS * 1.1);
    return (await lastIndex()) - index;
  }, 0);

  await store.restart();
  await consul.admin('PUT', '/catalog/deregister', { body: { Node: 'redis-autopilot-orders' } });
  await until(listed, [portsOf(before.primary), portsOf(...before.replicas)]);

  await succeed(group, 'switchover');
  await until(listed, [portsOf(...before.replicas), portsOf(before.primary)]);
});

scenario(
  'a replica that lags leaves DNS until it has caught up',
  { store: 'consul', env: { AUTOPILOT_MAX_LAG: '1s' } },
  async (group) => {
    const consul = await consulOf(await sharedStore('consul'));
    const listed = () => consul.ports(`${group.name}-replica`);
    const { primary, replicas } = await group.start();
    await until(listed, portsOf(...replicas));

    // A paused replica stays attached, and applies nothing.
    await replicas[0].redis('CLIENT', 'PAUSE', 120_000, 'WRITE');
    await primary.redis('SET', 'key', 'value');
    await until(listed, portsOf(replicas[1]));
    await replicas[0].redis('CLIENT', 'UNPAUSE');
    await until(listed, portsOf(...replicas));
  },
);

scenario(
  'a cut-off voter cannot keep a serving primary out of DNS',
  { store: 'consul', network: true },
  async (group) => {
    const consul = await consulOf(await sharedStore('consul'));
    const check = async () => (await consul.health(group.name))[0].Checks[0];
    const { primary, replicas } = await group.start();
    await until(() => consul.ports(group.name), portsOf(primary));
    const { ModifyIndex } = await check();

    // The primary cannot drop the voter, for which all this looks like the death of both other members.
    await group.partition(primary, ['store']);
    await group.partition(replicas[0], ['peers']);
    await until(async () => (await check()).ModifyIndex > ModifyIndex, true);
    await until(() => consul.ports(group.name), portsOf(primary));
    const restored = await check();
    await outlast(5);
    expect(await check()).toEqual(restored);
  },
);

scenario(
  'a token that may not register the primary is a warning, and one that loses that right a trouble',
  { store: 'consul', size: 1 },
  async (group) => {
    const consul = await consulOf(await sharedStore('consul'));
    const create = async (path, body) => JSON.parse(await consul.admin('PUT', path, { body }));
    const Name = group.name;
    const storeOnly = { Name, Rules: `key_prefix "redis-autopilot/${Name}/" { policy = "write" }` };
    const { ID } = await create('/acl/policy', storeOnly);
    const { SecretID } = await create('/acl/token', { Policies: [{ ID }] });
    Object.assign(group.hosts[0].env, { CONSUL_HTTP_TOKEN: SecretID, CONSUL_HTTP_TOKEN_FILE: undefined });
    const { primary } = await group.start();
    const warnings = () => group.journal.text().match(/AUTOPILOT_DISCOVERY=false .* the replicas' service/g)?.length;
    await until(warnings, 1);
    await outlast(2);
    expect([warnings(), (await primary.status()).troubles]).toEqual([1, []]);

    await create(`/acl/policy/${ID}`, { Name, Rules: consulPolicy(Name) });
    await until(() => consul.ports(Name), portsOf(primary));
    await create(`/acl/policy/${ID}`, storeOnly);
    expect((await troubleOf(primary, 'unpublished')).remedy).toContain(`service "${Name}" { policy = "write" }`);
  },
);
