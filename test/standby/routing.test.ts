// A standby that routes its clients to its source. test/applications/migration.test.ts has the libraries' side of it.
import { readFileSync } from 'node:fs';
import { ask } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { requestMove } from '../../src/client/requests.ts';
import { withStore } from '../../src/client/store.ts';
import { loadSettings } from '../../src/config/load.ts';
import { demote } from '../../src/features/standby/demote.ts';
import { promote } from '../../src/features/standby/promote.ts';
import { SourceWorkers } from '../../src/features/standby/source-workers.ts';
import { sourceOf } from '../../src/features/standby/source.ts';
import { awaitProxy, count, replies, send, wireTo } from '../proxy/support.ts';
import { Wire } from '../sentinel/wire.ts';
import { outlast, succeed, troubleOf } from '../support/scenario.ts';
import { field, following, masterField, move, PASSWORD, standbyOf } from './outside.ts';

const ROUTES = { AUTOPILOT_STANDBY_ROUTES_TO_SOURCE: 'true', AUTOPILOT_SENTINEL_MASTER_NAME: 'old' };

const addressOf = ({ host, redisPort }) => `${host} ${redisPort}`;
const blockedOn = async (server) => Number(await field(server, 'blocked_clients'));

/** Runs `promote` in this process, and calls `onFenced` just before it would place its request. */
function promoteHere(group, onFenced, wrap = (store) => store) {
  const settings = loadSettings({}, group.env);
  const stop = new AbortController();
  const print = (line) => line.includes('stands at offset') && onFenced(stop);
  const options = { timeoutMs: 30_000, deadline: () => stop.signal, print };
  return withStore(settings, (store) => promote(settings, wrap(store), options));
}

/** Runs `demote` in this process. Its time runs out as it places its request, after `beforeRequest`. Gives its error. */
function demoteTooLate(group, beforeRequest) {
  const settings = loadSettings({}, group.env);
  const stop = new AbortController();
  const wrap = (store) =>
    Object.assign(Object.create(store), {
      async compareAndSet(record, version) {
        if (record.request?.kind === 'demote') await beforeRequest().then(() => stop.abort());
        return store.compareAndSet(record, version);
      },
    });
  const options = { deadline: () => stop.signal, print() {} };
  return withStore(settings, (store) => demote(settings, wrap(store), options)).catch(
    ({ message, remedy }) => `${message} ${remedy}`,
  );
}

move(
  'clients follow the source through its failover, an interrupted promotion, and a real one',
  async (lab, expect) => {
    const old = await lab.sentinelGroup();
    const group = await lab.group({ size: 2, env: { ...old.env, ...ROUTES }, password: PASSWORD });
    await following(group.hosts, old.primary);
    const proxy = await group.startProxy();
    const ports = await Promise.all(group.hosts.map(({ plan }) => Wire.open(plan.sentinelPort)));
    const [asked, listening] = ports;
    const named = async () => (await asked.ask('SENTINEL', 'get-master-addr-by-name', 'old')).join(' ');
    await expect.poll(named).toBe(addressOf(old.primary));
    // A client that learned of the old Sentinels would be left with them.
    const others = (await asked.ask('SENTINEL', 'sentinels', 'old')).map((entry) => entry[entry.indexOf('port') + 1]);
    expect(others).toEqual([String(group.hosts[1].plan.sentinelPort)]);
    await listening.ask('SUBSCRIBE', '+switch-master');
    const expectSwitch = async (from, to) =>
      expect(await listening.event('+switch-master')).toBe(`old ${addressOf(from)} ${addressOf(to)}`);
    const subscriber = await wireTo(proxy, 'SUBSCRIBE news');
    expect(await proxy.redis('SET', 'key', 'first')).toBe('OK');
    expect(await ask(old.primary, 'GET', 'key')).toBe('first');
    expect(await proxy.metric('proxy_unconfirmed')).toBe(1);

    await waitFor('a failover to begin', () => ask(old.sentinels[0], 'SENTINEL', 'FAILOVER', 'old'));
    await expectSwitch(old.primary, old.replica);
    await waitFor('the old primary to follow', async () => (await field(old.primary, 'master_link_status')) === 'up');
    const source = old.replica;
    await following(group.hosts, source);
    const counter = await count(proxy, 'counter');
    const worker = await wireTo(proxy);
    send(worker, 'BLPOP jobs 0');
    await expect.poll(() => blockedOn(source)).toBe(1);
    const quorums = () => Promise.all(old.sentinels.map((sentinel) => masterField(sentinel, 'old', 'quorum')));

    // Until every Sentinel has seen the old primary follow, `promote` refuses.
    const interrupted = () => promoteHere(group, (stop) => stop.abort()).catch(({ message }) => message);
    await expect.poll(interrupted, { interval: 500 }).toBe('The promotion was interrupted.');
    await counter.progress();
    expect([await named(), await quorums()]).toEqual([addressOf(source), ['2', '2', '2']]);

    // What the command leaves if it dies just after its first step.
    await ask(old.sentinels[2], 'SENTINEL', 'SET', 'old', 'quorum', 1_000_002);
    const { reason } = await troubleOf(await following(group.hosts, source), 'cut-over-unfinished');
    expect(reason).toContain('cannot fail over');

    const directSubscriber = await wireTo(source, 'SUBSCRIBE news');
    expect(await succeed(group, 'promote')).toContain('their quorum rises');
    const { primary } = await awaitProxy(group, proxy);
    await directSubscriber.closed();
    await expectSwitch(source, primary);
    await counter.stop();
    await Promise.all([proxy.redis('RPUSH', 'jobs', 'one'), proxy.redis('PUBLISH', 'news', 'moved')]);
    expect(await replies(worker, 1)).toEqual([['jobs', 'one']]);
    expect(await replies(subscriber, 1)).toEqual([['message', 'news', 'moved']]);
    expect(await proxy.metric('proxy_closed_connections_total')).toBe(0);
    expect(await proxy.metric('proxy_unconfirmed')).toBe(0);

    await source.daemon.stop();
    for (const sentinel of old.sentinels) await ask(sentinel, 'SENTINEL', 'SET', 'old', 'down-after-milliseconds', 200);
    const flags = () => Promise.all(old.sentinels.map((sentinel) => masterField(sentinel, 'old', 'flags')));
    await expect.poll(flags).toEqual(Array(3).fill(expect.stringContaining('s_down')));
    await outlast(3);
    expect(String(await flags())).not.toMatch(/o_down|failover/);
    expect(await field(old.primary, 'role')).toBe('slave');
  },
);

move('a promotion or a demotion that dies halfway is finished or undone', async (lab, expect) => {
  const source = await lab.redis();
  const group = await lab.group({ size: 1, env: standbyOf(source, ROUTES), password: PASSWORD });
  const only = await following(group.hosts, source);
  // The proxy retries a refused write for half of this, and a command may take seconds just to start.
  const proxy = await group.startProxy({ args: ['--max-wait', '1m'] });
  const counter = await count(proxy, 'counter');
  const events = await Wire.open(only.plan.sentinelPort);
  await events.ask('SUBSCRIBE', '+sdown');

  // What the command leaves if it dies before its request.
  await ask(source, 'CONFIG', 'SET', 'min-replicas-to-write', 1_000_000);
  await succeed(group, 'demote');
  await counter.stop();

  // Here it gets no further than its request, as if it had died then.
  let straggler;
  const dying = (store) =>
    Object.assign(Object.create(store), {
      async compareAndSet(record, version) {
        if (record.request?.kind !== 'promote') return store.compareAndSet(record, version);
        straggler = await wireTo(source, 'PING');
        return (await store.compareAndSet(record, version)) === null ? null : new Promise(() => {});
      },
    });
  void promoteHere(group, () => {}, dying);
  await awaitProxy(group, proxy);
  await expect.poll(() => ask(source, 'CLIENT', 'LIST')).not.toContain(`:${straggler.socket.localPort} `);
  // node-redis looks again only on such an event, and a group of one has no replica to announce.
  expect(await events.event('+sdown')).toContain(`slave ${source.host}:${source.redisPort}`);
  expect(await proxy.redis('INCR', 'counter')).toBe(counter.value + 1);
  await expect.poll(() => readFileSync(source.confFile, 'utf8')).toContain('min-replicas-to-write 1000000');

  // The source still has that command's connection, as when a host dies.
  const { stderr } = await group.cli(['demote']);
  expect(stderr).toContain('Another promote or demote is running.');
  await ask(source, .../CLIENT KILL ID \d+/.exec(stderr)[0].split(' '));

  // A demotion that runs out of time leaves the source as it was, whether it has placed its request or not.
  async function expectUndone(message, cause) {
    expect(message).toMatch(cause);
    expect(message).toContain('The group keeps the writes.');
    expect(await field(source, 'role')).toBe('master');
    await expect(ask(source, 'SET', 'a', '1')).rejects.toThrow(/NOREPLICAS/);
    await only.redis('ACL', 'SETUSER', 'default', '+psync', '+sync');
  }
  async function keepSourceFromCopying() {
    await only.redis('ACL', 'SETUSER', 'default', '-psync', '-sync');
    await only.redis('CLIENT', 'KILL', 'TYPE', 'replica');
    await expect.poll(() => field(source, 'master_link_status')).not.toBe('up');
  }
  await keepSourceFromCopying();
  await expectUndone((await group.cli(['demote', '--timeout', '200ms'])).stderr, /has not caught up/);
  await expectUndone(await demoteTooLate(group, keepSourceFromCopying), /did not hand back in time/);

  // What `demote` leaves if it dies after its request. No client may be sent to a source that is still a replica.
  await ask(source, 'REPLICAOF', only.host, only.redisPort);
  await expect.poll(() => field(source, 'master_link_status')).toBe('up');
  expect(await ask(source, 'GET', 'counter')).toBe(String(counter.value + 1));
  await withStore(loadSettings({}, group.env), (store) =>
    requestMove(store, { kind: 'demote', to: null }, AbortSignal.timeout(30_000)),
  );
  await expect.poll(async () => (await only.status()).record).toMatchObject({ standby: true, state: 'serving' });
  await outlast(0.2);
  expect((await only.status()).source).toBeNull();
  await troubleOf(only, 'cut-over-unfinished');
  expect(await succeed(group, 'demote')).toContain('masterauth');
  await following(group.hosts, source);
  await succeed(group, 'promote');

  await ask(source, 'CONFIG', 'SET', 'min-replicas-to-write', 0);
  expect((await group.cli(['demote'])).stderr).toContain('takes writes, so it may hold writes');
  expect(await field(source, 'role')).toBe('master');

  // The source is retired, and the member takes its port.
  await Promise.all([source.daemon.stop(), only.stop()]);
  only.env.AUTOPILOT_REDIS_PORT = String(source.redisPort);
  await only.start();
  await awaitProxy(group, proxy);
  expect(await proxy.redis('INCR', 'counter')).toBe(counter.value + 2);
  expect(await ask(source, 'GET', 'counter')).toBe(String(counter.value + 2));
  expect((await group.cli(['demote'])).stderr).toContain('is run by an agent');
});

move('a source that clients or the way back could not use is refused', async (lab, expect) => {
  const source = await lab.redis([], { version: '7.2' });
  const group = await lab.group({ size: 1, env: standbyOf(source, ROUTES), password: 'another' });
  const only = await following(group.hosts, source);
  expect((await troubleOf(only, 'source-differs')).reason).toContain("another password than the group's");
  expect((await group.cli(['promote'])).stderr).toContain('no client can use both');

  await succeed(group, 'promote', '--despite-differences');
  expect((await group.cli(['demote'])).stderr).toMatch(/The group .* newer than the source's Redis 7\.2/);
  expect(await field(source, 'role')).toBe('master');
});

move('a promotion waits for a worker to finish its job', async (lab, expect) => {
  const server = await lab.redis();
  const worker = await wireTo(server);
  send(worker, 'BLPOP jobs 0');
  await expect.poll(() => blockedOn(server)).toBe(1);
  const remote = sourceOf(loadSettings({}, standbyOf(server))).redis({ host: server.host, port: server.redisPort });
  lab.onTestFinished(() => remote.close());
  const workers = new SourceWorkers(remote);
  await expect.poll(() => workers.areIdle()).toBe(true);

  // A short job is over before the next count, and only Redis's count of calls shows it.
  await ask(server, 'RPUSH', 'jobs', 'short');
  send(worker, 'BLPOP jobs 0');
  await expect.poll(() => blockedOn(server)).toBe(1);
  expect(await workers.hasJobSlippedIn()).toBe(true);

  await ask(server, 'RPUSH', 'jobs', 'one');
  const idle = workers.awaitIdle().then(() => 'idle');
  expect(await Promise.race([idle, outlast(1)])).toBeUndefined();
  send(worker, 'BLPOP jobs 0');
  expect(await idle).toBe('idle');
});
