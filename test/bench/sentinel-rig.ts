import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child } from '../../src/tools/lab/child.ts';
import { ask } from '../../src/tools/lab/client.ts';
import { GroupLog } from '../../src/tools/lab/group-log.ts';
import { Network } from '../../src/tools/lab/network.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';

/** What the agent gives its Redis, so that both sides run the same. */
const REPLICATION = [
  ...['--repl-backlog-size', '64mb', '--repl-diskless-sync-delay', '0', '--protected-mode', 'no'],
  ...['--client-output-buffer-limit', 'replica 512mb 128mb 60'],
];

/** How long Sentinel takes to try again after a split vote is twice this. Its default is three minutes. */
const FAILOVER_TIMEOUT_MS = 3_000;

/**
 * Three hosts, each with a Redis and a Sentinel, and a quorum of two. Sentinel needs many seconds to take an old
 * primary back, so after a fault all six are started afresh.
 */
export class SentinelRig {
  name = 'bench';
  members = [];
  journal = new GroupLog();
  #spoilt = true;

  constructor({ dir, server, args = [], failoverArgs = [] }, { network, timeoutMs, redisArgs = [] }) {
    this.plan = { server, network, timeoutMs, failoverArgs, redisArgs: [...REPLICATION, ...args, ...redisArgs] };
    this.dir = mkdtempSync(join(dir, 'sentinel-'));
  }

  get sentinels() {
    return this.members.map(({ host, sentinelPort }) => ({ host, port: sentinelPort }));
  }

  get watcherPids() {
    return this.members.map((member) => member.sentinel.pid);
  }

  async ready() {
    if (this.members.length === 0) await this.#makeHosts();
    const [primary, ...replicas] = this.members;
    if (!this.#spoilt) return primary;
    await this.#kill(this.members);
    await this.heal();
    for (const member of this.members) {
      rmSync(member.dir, { recursive: true, force: true });
      mkdirSync(member.dir);
      await this.#startRedis(member, primary);
    }
    await this.#synced(primary);
    for (const member of this.members) this.#startSentinel(member, primary, replicas);
    await this.#allSeen();
    this.#spoilt = false;
    return primary;
  }

  successor(old) {
    const others = this.members.filter((member) => member !== old);
    return waitFor('a new primary', async () => {
      const [, port] = await this.#ask(others[0], 'GET-MASTER-ADDR-BY-NAME');
      return others.find((member) => member.redisPort === Number(port));
    });
  }

  crash(member) {
    this.#spoilt = true;
    member.redis.signal('SIGKILL');
  }

  /** As Sentinel's charts do it: a failover before the primary's turn, and each host back in sync before the next goes. */
  async rollingRestart(old) {
    let primary = old;
    for (const member of [...this.members.filter((other) => other !== old), old]) {
      if (member === old) {
        await this.switchOver();
        primary = await this.successor(old);
      }
      for (const child of [member.sentinel, member.redis]) child.signal('SIGTERM');
      await Promise.all([member.sentinel.exited, member.redis.exited]);
      await this.#startRedis(member, primary);
      member.sentinel = this.#spawn(member, [join(member.dir, 'sentinel.conf'), '--sentinel']);
      await this.#synced(primary);
      await this.#allSeen();
    }
  }

  /** The second member is never the one that fails. */
  async publishedPrimary() {
    const [, port] = await this.#ask(this.members[1], 'GET-MASTER-ADDR-BY-NAME').catch(() => []);
    return this.members.find((member) => member.redisPort === Number(port));
  }

  async silence(member, more = []) {
    await this.cutOff(member, [this.network.clientAddress, ...more]);
    await this.#kill([member]);
  }

  cutOff(member, more = []) {
    this.#spoilt = true;
    const others = [...this.members.filter((other) => other !== member).map((other) => other.host), ...more];
    const outward = others.map((address) => [member.host, address]);
    return this.network.cut([...outward, ...outward.map((pair) => pair.toReversed())]);
  }

  async heal() {
    await this.network?.heal();
  }

  async switchOver() {
    this.#spoilt = true;
    await waitFor('Sentinel to begin', () => this.#ask(this.members[1], 'FAILOVER', ...this.plan.failoverArgs));
  }

  async counters() {
    const entry = await this.#ask(this.members[0], 'MASTER');
    return { failovers: Number(entry[entry.indexOf('config-epoch') + 1]) };
  }

  async close() {
    await this.#kill(this.members);
    await this.network?.close();
    rmSync(this.dir, { recursive: true, force: true });
  }

  async #makeHosts() {
    if (this.plan.network) this.network = await Network.create();
    for (const name of ['redis-0', 'redis-1', 'redis-2']) {
      const { address = '127.0.0.1', launcher = [] } = (await this.network?.addHost()) ?? {};
      const ports = { redisPort: await freePort(), sentinelPort: await freePort() };
      const id = randomBytes(20).toString('hex');
      this.members.push({ name, host: address, launcher, id, dir: join(this.dir, name), ...ports });
    }
  }

  async #startRedis(member, primary) {
    const place = ['--bind', member.host, '--port', member.redisPort, '--dir', member.dir];
    const follow = member === primary ? [] : ['--replicaof', primary.host, primary.redisPort];
    member.redis = this.#spawn(member, [...place, ...this.plan.redisArgs, ...follow]);
    await waitFor(`the Redis of ${member.name}`, () => ask(member, 'INFO'));
  }

  #synced(primary) {
    const online = async () => String(await ask(primary, 'INFO', 'replication')).match(/state=online/g)?.length === 2;
    return waitFor('the replicas to sync', online);
  }

  async #allSeen() {
    for (const member of this.members) {
      await waitFor(`the Sentinel of ${member.name} to see all`, async () => {
        const seen = await Promise.all(['REPLICAS', 'SENTINELS'].map((what) => this.#ask(member, what)));
        return seen.flat().filter((entry) => /^(slave|sentinel)$/.test(entry[entry.indexOf('flags') + 1])).length === 4;
      });
    }
  }

  /** It is told of the others, which it would otherwise take some seconds to discover. */
  #startSentinel(member, primary, replicas) {
    const { name, plan } = this;
    const peers = this.members.filter((other) => other !== member);
    const lines = [
      ...[`bind ${member.host}`, `port ${member.sentinelPort}`, 'protected-mode no', `sentinel myid ${member.id}`],
      `sentinel monitor ${name} ${primary.host} ${primary.redisPort} 2`,
      `sentinel failover-timeout ${name} ${FAILOVER_TIMEOUT_MS}`,
      ...(plan.timeoutMs ? [`sentinel down-after-milliseconds ${name} ${plan.timeoutMs}`] : []),
      ...replicas.map(({ host, redisPort }) => `sentinel known-replica ${name} ${host} ${redisPort}`),
      ...peers.map(({ host, sentinelPort, id }) => `sentinel known-sentinel ${name} ${host} ${sentinelPort} ${id}`),
    ];
    const conf = join(member.dir, 'sentinel.conf');
    writeFileSync(conf, `${lines.join('\n')}\n`);
    member.sentinel = this.#spawn(member, [conf, '--sentinel']);
  }

  #ask(member, command, ...args) {
    return ask({ ...member, redisPort: member.sentinelPort }, 'SENTINEL', command, this.name, ...args);
  }

  #spawn({ name, launcher }, args) {
    const command = [...launcher, this.plan.server, ...args.map(String)];
    return new Child(command, process.env, (line) => this.journal.add(name, line));
  }

  #kill(members) {
    const children = members.flatMap(({ redis, sentinel }) => [redis, sentinel]);
    for (const child of children) child?.signal('SIGKILL');
    return Promise.all(children.map((child) => child?.exited));
  }
}
