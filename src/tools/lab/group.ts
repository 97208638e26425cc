import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { formatAddress } from '../../base/address.ts';
import { votersOf, type ServingRecord } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { Child, type Env, type CommandOutput } from './child.ts';
import { neutralEnv, type GroupOptions, type HostOptions } from './group-options.ts';
import { Host } from './host.ts';
import { cleanUpOnExit, shellWord } from './cleanup.ts';
import { GroupLog } from './group-log.ts';
import { Network } from './network.ts';
import { freePort } from './ports.ts';
import { findProgram } from './programs.ts';
import { LabProxy, type LabProxyOptions } from './proxy.ts';
import { StoreProxy, type OutageKind } from './store-proxy.ts';
import { waitFor, type WaitOptions } from './wait.ts';
import { Writer } from './writer.ts';

const LOOPBACK = { address: '127.0.0.1', launcher: [] };

/** A group at rest: one primary takes writes, and all the others are its voters. */
export interface Settled {
  readonly primary: Host;
  readonly replicas: readonly Host[];
  readonly record: ServingRecord;
}

/** A real group on this machine. Whoever makes one closes it, also when `start` fails. */
export class Group {
  readonly name: string;
  readonly dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
  readonly journal = new GroupLog();
  /** The members, running or not, that have not left. */
  hosts: readonly Host[] = [];
  /** What points the command line at this group. */
  env: Env = {};
  network: Network | null = null;
  private storeProxy: StoreProxy | null = null;
  private readonly proxies: LabProxy[] = [];
  private readonly writers: Writer[] = [];
  private readonly closing = new AbortController();
  private readonly cancelCleanup = cleanUpOnExit(`rm -rf ${shellWord(this.dir)}`);
  private hostsMade = 0;

  constructor(private readonly options: GroupOptions) {
    this.name = options.name ?? `lab-${randomBytes(4).toString('hex')}`;
  }

  /** Makes the hosts, and starts nothing on them. */
  async prepare(): Promise<void> {
    const { size = 3, network, password } = this.options;
    if (network) this.network = await Network.create();
    this.env = {
      ...neutralEnv(),
      ...(await this.openStore()),
      AUTOPILOT_GROUP: this.name,
      AUTOPILOT_BOOTSTRAP_EXPECT: String(size),
      AUTOPILOT_REDIS_PASSWORD: password,
      ...this.options.env,
    };
    while (this.hosts.length < size) await this.addHost();
  }

  /** Starts all hosts at once, and waits until the group has settled. */
  async start(): Promise<Settled> {
    if (this.hostsMade === 0) await this.prepare();
    await Promise.all(this.hosts.map((host) => host.start()));
    return this.settled();
  }

  host(name: string): Host {
    const host = this.hosts.find((candidate) => candidate.name === name);
    if (!host) throw new Error(`The group has no member named ${name}.`);
    return host;
  }

  async join(options?: HostOptions): Promise<Host> {
    const host = await this.addHost(options);
    await host.start();
    return host;
  }

  async leave(host: Host): Promise<void> {
    await host.stop();
    await host.close();
    this.hosts = this.hosts.filter((other) => other !== host);
  }

  /** Waits until these hosts agree that one of them serves, and that exactly the others are its voters. */
  settled(hosts = this.hosts, options?: WaitOptions): Promise<Settled> {
    const check = async (): Promise<Settled> => {
      const statuses = await Promise.all(hosts.map((host) => host.status()));
      const index = statuses.findIndex((status) => status?.writable);
      const [primary, record] = [hosts[index], statuses[index]?.record];
      if (primary && record?.state === 'serving' && votersOf(record).length === hosts.length - 1) {
        const agreed = statuses.every((s) => s?.ready && s.epoch === record.epoch && s.primary?.name === primary.name);
        if (agreed) return { primary, replicas: hosts.filter((host) => host !== primary), record };
      }
      throw new Error(hosts.map((host, at) => `\n${host.name}: ${describeStatus(statuses[at])}`).join(''));
    };
    return waitFor('the group to settle', check, { signal: this.closing.signal, ...options });
  }

  /** Runs the command line as an operator would, from outside the members' hosts. */
  cli(args: readonly string[], env: Env = {}): Promise<CommandOutput> {
    this.note(args.join(' '));
    return Child.run([this.options.node ?? process.execPath, this.options.main, ...args], { ...this.env, ...env });
  }

  /** Starts a recording writer, and waits for its first writes. */
  async write(intervalMs?: number): Promise<Writer> {
    this.closing.signal.throwIfAborted();
    const writer = new Writer({ targets: () => this.hosts, intervalMs });
    this.writers.push(writer);
    await writer.progress(20, this.closing.signal);
    return writer;
  }

  /** Starts a proxy that knows the present hosts, and waits until it is ready. */
  async startProxy(options?: LabProxyOptions): Promise<LabProxy> {
    const proxy = await this.addProxy(options);
    proxy.start();
    await proxy.ready(this.closing.signal);
    return proxy;
  }

  /** Makes a proxy, and does not start it. */
  async addProxy({ args = [], env, port, on }: LabProxyOptions = {}): Promise<LabProxy> {
    const { node = process.execPath, main, password } = this.options;
    const peers = this.hosts.map(({ host, plan }) => formatAddress(host, plan.httpPort)).join();
    const plan = {
      host: on?.address ?? this.network?.clientAddress ?? LOOPBACK.address,
      redisPort: port ?? (await freePort()),
      httpPort: await freePort(),
      name: `proxy-${this.proxies.length}`,
      password,
      command: [...(on?.launcher ?? []), node, main, 'proxy', ...args],
      env: { ...this.env, AUTOPILOT_STORE: undefined, AUTOPILOT_PEERS: peers, ...env },
    };
    this.closing.signal.throwIfAborted();
    const proxy = new LabProxy(plan, this.journal);
    this.proxies.push(proxy);
    return proxy;
  }

  /** Drops all packets between a host and the others named. With `oneWay`, only those that the host sends. */
  async partition(host: Host, from: readonly (Host | 'peers' | 'store' | 'clients')[], oneWay = false): Promise<void> {
    const { network } = this;
    if (!network) throw new Error('Only a group with a network of its own can be partitioned.');
    const named = {
      peers: this.hosts.filter((other) => other !== host).map((other) => other.host),
      store: [network.storeAddress],
      clients: [network.clientAddress],
    };
    const addresses = from.flatMap((other) => (other instanceof Host ? other.host : named[other]));
    const outward = addresses.map((address) => [host.host, address] as const);
    await network.cut(oneWay ? outward : [...outward, ...outward.map(([a, b]) => [b, a] as const)]);
    this.note(`${host.name}: cut off from ${from.map((other) => (other instanceof Host ? other.name : other)).join()}`);
  }

  /** The host vanishes without a packet, as when it loses power. */
  async silence(host: Host): Promise<void> {
    await this.partition(host, ['peers', 'store', 'clients']);
    await host.kill();
  }

  interruptStore(kind: OutageKind = 'reset'): void {
    if (!this.storeProxy) throw new Error('The embedded store has no server that could be interrupted.');
    this.note(`store outage (${kind})`);
    this.storeProxy.interrupt(kind);
  }

  /** Ends all partitions, and an outage of the store. */
  async heal(): Promise<void> {
    this.note('heal');
    this.storeProxy?.restore();
    await this.network?.heal();
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all([
      ...this.writers.map((writer) => writer.stop()),
      ...this.proxies.map((proxy) => proxy.stop('SIGKILL')),
      ...this.hosts.map((host) => host.close()),
    ]);
    this.storeProxy?.close();
    await this.network?.close();
    await rm(this.dir, { recursive: true, force: true, maxRetries: 3 });
    this.cancelCleanup();
  }

  private async openStore(): Promise<Env> {
    const { store } = this.options;
    if (!store) {
      mkdirSync(join(this.dir, 'store'));
      return { AUTOPILOT_STORE: pathToFileURL(join(this.dir, 'store')).href };
    }
    if (store.port === null) return store.env();
    const address = this.network?.storeAddress ?? LOOPBACK.address;
    this.storeProxy = await StoreProxy.start(address, { host: store.host, port: store.port });
    return store.env(this.storeProxy.endpoint);
  }

  private async addHost(given?: HostOptions): Promise<Host> {
    const name = `redis-${this.hostsMade++}`;
    const own = given ?? this.options.members?.[name];
    const options = { ...this.options, ...own };
    const { address, launcher } = (await this.network?.addHost()) ?? LOOPBACK;
    const plan = {
      name,
      host: address,
      redisPort: await freePort(),
      httpPort: await freePort(),
      sentinelPort: await freePort(),
      mode: options.mode ?? 'entrypoint',
      dir: join(this.dir, name),
      launcher,
      autopilot: [options.node ?? process.execPath, options.main],
      redisServer: options.redisServer ?? (await findProgram('redis-server')),
      redisArgs: options.redisArgs ?? [],
      password: options.password,
      env: { ...this.env, ...own?.env },
      config: options.config,
    };
    this.closing.signal.throwIfAborted();
    const host = new Host(plan, this.journal);
    this.hosts = [...this.hosts, host];
    return host;
  }

  private note(what: string): void {
    this.journal.add('lab', `>>> ${what}`);
  }
}

function describeStatus(status: MemberStatus | null | undefined): string {
  return status ? [status.reason, ...status.troubles.map(({ code }) => code)].join('; ') : 'no answer';
}
