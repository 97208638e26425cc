/**
 * A private network of one namespace for each host. They meet at a bridge in one more namespace, which is also where
 * packets are dropped: a sender learns nothing, as on a real network, and the machine's own firewall is not touched.
 */
import { execFile } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { promisify } from 'node:util';
import pRetry from 'p-retry';
import { describeError, UserError } from '../../base/errors.ts';
import { cleanUpOnExit, shellWord } from './cleanup.ts';
import { findProgram } from './programs.ts';

const FILTER = `
  table bridge lab {
    set cut { type ipv4_addr . ipv4_addr; }
    set blocked { type ipv4_addr . inet_service; }
    chain forward {
      type filter hook forward priority 0;
      ip saddr . ip daddr @cut drop;
      ip daddr . tcp dport @blocked drop;
    }
  }`;

export interface NetworkHost {
  readonly address: string;
  /** Put before a command, this runs it on the host. */
  readonly launcher: readonly string[];
}

async function run(command: readonly string[], input = ''): Promise<void> {
  const [program = '', ...args] = command;
  const running = promisify(execFile)(program, args, { timeout: 30_000 });
  // A program that ends before it has read its input says why in its own error.
  running.child.stdin?.on('error', () => {}).end(input);
  await running;
}

async function ip(options: readonly string[], ...lines: string[]): Promise<void> {
  await run([await findProgram('ip'), ...options, '-batch', '-'], `${lines.join('\n')}\n`);
}

export class Network {
  /** This process, as the hosts see its connections. */
  readonly clientAddress: string;
  /** A second address of this process, so that the store can be cut off apart from the clients. */
  readonly storeAddress: string;
  private readonly hub: string;
  private readonly prefix: string;
  private readonly made: { readonly undo: string; readonly done: () => void }[] = [];
  private hosts = 0;

  private constructor(subnet: number) {
    this.hub = `autopilot${subnet}`;
    // 198.18.0.0/15 is reserved for tests (RFC 2544).
    this.prefix = `198.19.${subnet}`;
    this.clientAddress = `${this.prefix}.253`;
    this.storeAddress = `${this.prefix}.254`;
  }

  static async create(): Promise<Network> {
    let network: Network | undefined;
    try {
      if (process.getuid?.() !== 0) throw new Error('This process does not run as root.');
      // A namespace's name can be taken only once, so the hub's name is the lock on its subnet.
      network = await pRetry(() => new Network(randomInt(256)).claim(), { retries: 20, minTimeout: 0 });
      await network.wire();
      return network;
    } catch (error) {
      await network?.close();
      throw new UserError(
        `Cannot make a network of namespaces: ${describeError(error)}`,
        'Partitions need Linux, root, and the iproute2 and nftables packages.',
      );
    }
  }

  async addHost(): Promise<NetworkHost> {
    const number = ++this.hosts;
    const name = `${this.hub}-${number}`;
    const address = `${this.prefix}.${number}`;
    await this.make(`netns add ${name}`, `netns delete ${name}`);
    await ip(
      ['-n', this.hub],
      `link add name host${number} type veth peer name eth0 netns ${name}`,
      `link set dev host${number} master switch up`,
    );
    await ip(['-n', name], 'link set dev lo up', `address add ${address}/24 dev eth0`, 'link set dev eth0 up');
    return { address, launcher: [await findProgram('ip'), 'netns', 'exec', name] };
  }

  /** Drops, from one instant on, every packet from the first address of a pair to the second. */
  async cut(pairs: readonly (readonly [from: string, to: string])[]): Promise<void> {
    if (pairs.length === 0) return;
    await this.nft(`add element bridge lab cut { ${pairs.map((pair) => pair.join(' . ')).join(', ')} }`);
  }

  /** Drops every packet to one port of one host. */
  blockPort(address: string, port: number): Promise<void> {
    return this.nft(`add element bridge lab blocked { ${address} . ${port} }`);
  }

  heal(): Promise<void> {
    return this.nft('flush set bridge lab cut; flush set bridge lab blocked');
  }

  async close(): Promise<void> {
    for (const { undo, done } of this.made.splice(0).reverse()) {
      await ip([], undo);
      done();
    }
  }

  private async claim(): Promise<this> {
    await this.make(`netns add ${this.hub}`, `netns delete ${this.hub}`);
    return this;
  }

  private async wire(): Promise<void> {
    const { hub } = this;
    await this.make(`link add name ${hub} type veth peer name outside netns ${hub}`, `link delete dev ${hub}`);
    await ip(
      ['-n', hub],
      'link add name switch type bridge',
      'link set dev switch up',
      'link set dev outside master switch up',
    );
    await ip(
      [],
      `address add ${this.clientAddress}/24 dev ${hub}`,
      `address add ${this.storeAddress}/24 dev ${hub}`,
      `link set dev ${hub} up`,
    );
    await this.nft(FILTER);
  }

  private async make(command: string, undo: string): Promise<void> {
    await ip([], command);
    this.made.push({ undo, done: cleanUpOnExit(`${shellWord(await findProgram('ip'))} ${undo}`) });
  }

  private async nft(script: string): Promise<void> {
    await run([await findProgram('ip'), 'netns', 'exec', this.hub, await findProgram('nft'), script]);
  }
}
