import { get } from '../../adapters/http/get.ts';
import { formatAddress } from '../../base/address.ts';
import { PREFIX } from '../../base/metrics.ts';
import { Child, type Env } from './child.ts';
import { ask, type RedisTarget } from './client.ts';
import type { GroupLog } from './group-log.ts';
import { waitFor } from './wait.ts';

export interface LabProxyOptions {
  /** What follows `proxy` on the command line, such as `--no-durable`. */
  readonly args?: readonly string[];
  readonly env?: Env;
  /** Where it listens. The default is a free port. */
  readonly port?: number;
  /** A host of the group's network to run on. The default is this process's. */
  readonly on?: { readonly address: string; readonly launcher: readonly string[] };
}

export interface LabProxyPlan extends RedisTarget {
  readonly httpPort: number;
  /** The whole command line. */
  readonly command: readonly string[];
  readonly env: Env;
}

/** One `redis-autopilot proxy` in front of a lab's group. To a client it is one more Redis. */
export class LabProxy implements RedisTarget {
  readonly name: string;
  readonly host: string;
  readonly redisPort: number;
  readonly password: string | undefined;
  process: Child | null = null;

  constructor(
    readonly plan: LabProxyPlan,
    private readonly journal: GroupLog,
  ) {
    ({ name: this.name, host: this.host, redisPort: this.redisPort, password: this.password } = plan);
  }

  /** Starts the process, and does not wait for it. */
  start(): void {
    const { command, env, httpPort } = this.plan;
    const own = {
      AUTOPILOT_BIND: this.host,
      AUTOPILOT_HTTP_PORT: String(httpPort),
      AUTOPILOT_PROXY_LISTEN: formatAddress(this.host, this.redisPort),
    };
    this.process = new Child(command, { ...own, ...env }, (line) => this.journal.add(this.name, line));
  }

  async ready(signal?: AbortSignal): Promise<void> {
    await waitFor(`${this.name} to be ready`, async () => (await this.http('/readyz')).status === 200, { signal });
  }

  /** Gives the exit code. */
  async stop(signal: 'SIGTERM' | 'SIGKILL' = 'SIGTERM'): Promise<number | null> {
    this.journal.add('lab', `>>> ${this.name}: ${signal}`);
    this.process?.signal(signal);
    return (await this.process?.exited) ?? null;
  }

  http(path: string): Promise<{ status: number; body: string }> {
    return get({ host: this.host, port: this.plan.httpPort }, path, 3000);
  }

  /** The sum of a metric's series, or of those that have this text among their labels. The name has no prefix. */
  async metric(name: string, label = ''): Promise<number> {
    const lines = (await this.http('/metrics')).body.split('\n');
    const series = lines.filter((line) => line.startsWith(`${PREFIX}${name}{`) && line.includes(label));
    if (series.length === 0) throw new Error(`${this.name} has no metric ${name} ${label}`);
    return series.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  redis(command: string, ...args: (string | number)[]): Promise<unknown> {
    return ask(this, command, ...args);
  }
}
