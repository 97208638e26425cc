import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { describeError } from '../../../base/errors.ts';
import { connectTo, type RedisTarget } from '../../lab/client.ts';
import { waitFor } from '../../lab/wait.ts';
import { argumentsOf, type Disturbance, type ProxiedCommand, type ProxiedHistory } from './history.ts';

const REDIAL_MS = 50;

/** Chooses a client's next write. `connection` is a name that is new with each of its connections. */
type Workload = (set: string, at: { sent: number; connection: string }) => Omit<ProxiedCommand, 'id'>;

/** Each proxy has one client for each of these. */
const WORKLOADS: Readonly<Record<string, Workload>> = {
  set: (set) => ({ name: 'SADD', key: set }),
  // All proxies share this counter, so that two sides of a partition could hand out the same value.
  counter: (set) => ({ name: 'INCR', key: `${set}:counter` }),
  // Only a connection's last write can have an unknown outcome, so no other can hide an increment that was done twice.
  tally: (set, { connection }) => ({ name: 'INCR', key: `${set}:counter:${connection}` }),
  // All proxies' clients ask for the same locks in the same order, and none is ever released.
  lock: (set, { sent }) => ({ name: 'SET', key: `${set}:lock:${sent}` }),
};

export interface ProxyClientOptions {
  /** The round's set, whose name also begins those of the counters and locks. */
  readonly set: string;
  readonly intervalMs: number;
  /** A client closes a connection on which it has waited this long. */
  readonly patienceMs: number;
  readonly signal: AbortSignal;
}

/** Clients that write through every proxy. They never call `WAIT`, and never send a write again. */
export class ProxyClients {
  readonly history: ProxiedHistory = { writes: [], waits: [], disturbances: [] };
  private readonly clients: readonly ProxyClient[];

  constructor(
    proxies: readonly RedisTarget[],
    private readonly options: ProxyClientOptions,
  ) {
    this.clients = proxies.flatMap((proxy) =>
      Object.entries(WORKLOADS).map(([name, workload]) => {
        return new ProxyClient(`${proxy.name}-${name}`, proxy, workload, options, this.history);
      }),
    );
  }

  /** Waits until every client has had this many more answers. */
  async progress(count: number): Promise<void> {
    const goals = this.clients.map((client) => ({ client, answers: client.answers + count }));
    for (const { client, answers } of goals) {
      await this.waitFor(`${client.proxy.name} to take writes`, () => client.answers >= answers);
    }
  }

  /** Writes that are under way get their answers first. */
  async stop(): Promise<void> {
    for (const client of this.clients) client.stopping = true;
    await this.waitFor("the proxies' clients to stop", () => this.clients.every((client) => client.stopped));
  }

  private waitFor(what: string, check: () => boolean): Promise<true> {
    return waitFor(what, check, { timeoutMs: 2 * this.options.patienceMs, signal: this.options.signal });
  }
}

/** One connection at a time, with one write out at a time. */
class ProxyClient {
  answers = 0;
  stopping = false;
  stopped = false;
  private sent = 0;

  constructor(
    private readonly name: string,
    readonly proxy: RedisTarget,
    private readonly workload: Workload,
    private readonly options: ProxyClientOptions,
    private readonly history: ProxiedHistory,
  ) {
    void this.run();
  }

  private async run(): Promise<void> {
    for (let connections = 0; !this.stopping; connections++) {
      const redis = await this.timed(connectTo(this.proxy, this.options.patienceMs)).catch((error: unknown) =>
        this.note('cannot-connect', `a connection failed with: ${describeError(error)}`),
      );
      if (redis) await this.useConnection(redis, `${this.name}-${connections}`);
      else await sleep(REDIAL_MS);
    }
    this.stopped = true;
  }

  private async useConnection(redis: Redis, connection: string): Promise<void> {
    try {
      while (!this.stopping) {
        if (redis.status !== 'ready') return this.note('closed', 'an idle connection was closed');
        const command = this.workload(this.options.set, { sent: this.sent, connection });
        if (!(await this.write(redis, { ...command, id: `${this.name}:${this.sent++}` }))) return;
        await sleep(this.options.intervalMs);
      }
    } finally {
      redis.disconnect();
    }
  }

  /** False if the connection is lost. */
  private async write(redis: Redis, command: ProxiedCommand): Promise<boolean> {
    const sent = { ...command, proxy: this.proxy.name, fromMs: performance.now() };
    try {
      const reply = await this.timed(redis.call(command.name, ...argumentsOf(command)));
      this.history.writes.push({ ...sent, toMs: performance.now(), outcome: 'answered', reply });
      this.answers++;
      return true;
    } catch (error) {
      if (error instanceof Error && error.name === 'ReplyError') {
        this.note('error', `${command.name} got: ${error.message}`);
        return true;
      }
      this.history.writes.push({ ...sent, toMs: performance.now(), outcome: 'unknown' });
      this.note('closed', `a connection was closed during ${command.name}`);
      return false;
    }
  }

  private timed<T>(pending: Promise<T>): Promise<T> {
    const fromMs = performance.now();
    return pending.finally(() => this.history.waits.push({ proxy: this.proxy.name, fromMs, toMs: performance.now() }));
  }

  private note(kind: Disturbance['kind'], detail: string): void {
    this.history.disturbances.push({ proxy: this.proxy.name, kind, detail });
  }
}
