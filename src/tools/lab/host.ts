import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { MemberEntry } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { Child, signalProcess, type Env, type CommandOutput } from './child.ts';
import { ask, infoField, type RedisTarget } from './client.ts';
import { cleanUpOnExit, shellWord } from './cleanup.ts';
import type { GroupLog } from './group-log.ts';

export type Mode = 'entrypoint' | 'sidecar';

/** How soon a sidecar's Redis is started again. It is well within a failure timeout, which is the harder case. */
const RESTART_DELAY_MS = 100;

export interface HostPlan extends MemberEntry {
  readonly mode: Mode;
  readonly dir: string;
  /** What puts a command into this host's network namespace. */
  readonly launcher: readonly string[];
  /** The Node binary and the bundle. */
  readonly autopilot: readonly string[];
  readonly redisServer: string;
  readonly redisArgs: readonly string[];
  readonly password: string | undefined;
  readonly env: Env;
  readonly config: object | undefined;
}

/** One member's agent, Redis and disk, and the faults that can be done to them. In sidecar mode it also restarts Redis, as a kubelet would. */
export class Host implements RedisTarget {
  readonly name: string;
  readonly host: string;
  readonly redisPort: number;
  readonly password: string | undefined;
  readonly dataDir: string;
  /** A change takes effect at the agent's next start. */
  readonly env: Record<string, string | undefined>;
  agent: Child | null = null;
  private sidecarRedis: Child | null = null;
  private restartTimer: NodeJS.Timeout | undefined;
  private powered = false;
  private readonly pidFile: string;
  private readonly flags: string[] = [];
  private readonly cancelCleanup: () => void;

  constructor(
    readonly plan: HostPlan,
    private readonly journal: GroupLog,
  ) {
    ({ name: this.name, host: this.host, redisPort: this.redisPort, password: this.password } = plan);
    this.dataDir = join(plan.dir, 'data');
    this.pidFile = join(plan.dir, 'redis.pid');
    mkdirSync(this.dataDir, { recursive: true });
    this.cancelCleanup = cleanUpOnExit(`kill -KILL $(cat ${shellWord(this.pidFile)})`);
    if (plan.config) {
      writeFileSync(join(plan.dir, 'config.json'), JSON.stringify(plan.config));
      this.flags.push('--config', join(plan.dir, 'config.json'));
    }
    this.env = {
      AUTOPILOT_NAME: plan.name,
      AUTOPILOT_BIND: plan.host,
      AUTOPILOT_ADVERTISE: plan.host,
      AUTOPILOT_DATA_DIR: this.dataDir,
      AUTOPILOT_REDIS_PORT: String(plan.redisPort),
      AUTOPILOT_HTTP_PORT: String(plan.httpPort),
      AUTOPILOT_SENTINEL_PORT: String(plan.sentinelPort),
      ...plan.env,
    };
  }

  /** Starts whatever is not running, without waiting for the member to be ready. */
  async start(): Promise<void> {
    this.note('start');
    const { mode, redisServer, redisArgs } = this.plan;
    const redis = ['--', redisServer, ...redisArgs];
    const needsRedis = mode === 'sidecar' && !this.powered;
    this.powered = true;
    if (needsRedis) {
      const code = await (this.agent = this.spawn(this.command('prestart', ...redis))).exited;
      if (!this.powered) return;
      if (code !== 0) {
        this.powered = false;
        throw new Error(`The prestart of ${this.name} ended with ${code}.\n${this.journal.text(this.name)}`);
      }
      this.startSidecarRedis();
    }
    if (this.agent?.running) return;
    this.agent = this.spawn(this.command('run', ...(mode === 'entrypoint' ? [...redis, ...this.pidArgs] : [])));
  }

  /** Stops in order, with SIGTERM, and gives the agent's exit code. */
  async stop(): Promise<number | null> {
    const code = await this.signalAgent('SIGTERM');
    this.powerOff();
    this.sidecarRedis?.signal('SIGTERM');
    await this.sidecarRedis?.exited;
    return code;
  }

  /** Ends the agent alone, and gives its exit code: SIGKILL is a crash, and SIGQUIT detaches a sidecar. */
  async signalAgent(signal: 'SIGKILL' | 'SIGQUIT' | 'SIGTERM'): Promise<number | null> {
    this.note(`${signal} to the agent`);
    this.agent?.signal(signal);
    return (await this.agent?.exited) ?? null;
  }

  /** Redis crashes, and is started again by whoever started it. */
  killRedis(): void {
    this.note('kill Redis');
    if (!this.signalRedis('SIGKILL')) throw new Error(`${this.name} has no Redis to kill.`);
  }

  /** Everything dies at once and stays down. Its ports refuse connections; see `Group.silence` for a lost host. */
  async kill(): Promise<void> {
    this.note('kill the host');
    this.powerOff();
    this.agent?.signal('SIGSTOP');
    this.signalRedis('SIGKILL');
    await Promise.all([this.agent?.killWithChildren(), this.sidecarRedis?.exited]);
  }

  freeze(what: 'host' | 'agent' | 'redis' = 'host'): void {
    this.note(`freeze the ${what}`);
    if (what !== 'redis') this.agent?.signal('SIGSTOP');
    if (what !== 'agent') this.signalRedis('SIGSTOP');
  }

  thaw(): void {
    this.note('thaw');
    this.signalRedis('SIGCONT');
    this.agent?.signal('SIGCONT');
  }

  /** Kills the host and empties its disk. */
  async wipe(): Promise<void> {
    await this.kill();
    this.note('wipe');
    // A busy disk must not stall the event loop, which also runs the writers and the store's proxy.
    await rm(this.dataDir, { recursive: true, maxRetries: 3 });
    await mkdir(this.dataDir);
  }

  async close(): Promise<void> {
    await this.kill();
    this.cancelCleanup();
  }

  /** Runs the command line on this host, with this member's settings. */
  cli(args: readonly string[], env: Env = {}): Promise<CommandOutput> {
    return Child.run([...this.plan.launcher, ...this.plan.autopilot, ...args], { ...this.env, ...env });
  }

  async http(path: string): Promise<{ readonly code: number | undefined; readonly body: string }> {
    const request = { host: this.host, port: this.plan.httpPort, path, agent: false };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      get({ ...request, signal: AbortSignal.timeout(3_000) }, resolve).on('error', reject);
    });
    return { code: response.statusCode, body: await text(response) };
  }

  /** Null while the agent does not answer. */
  status(): Promise<MemberStatus | null> {
    return this.http('/status')
      .then(({ code, body }) => (code === 200 ? (JSON.parse(body) as MemberStatus) : null))
      .catch(() => null);
  }

  redis(command: string, ...args: (string | number)[]): Promise<unknown> {
    return ask(this, command, ...args);
  }

  async info(field: string): Promise<string | undefined> {
    return infoField(await this.redis('INFO'), field);
  }

  get redisPid(): number | undefined {
    if (this.plan.mode === 'sidecar') return this.sidecarRedis?.running ? this.sidecarRedis.pid : undefined;
    try {
      return Number(readFileSync(this.pidFile, 'utf8'));
    } catch {
      return undefined;
    }
  }

  /** A supervised Redis is known only by this file, which also finds one that a killed agent left behind. */
  private get pidArgs(): string[] {
    return ['--pidfile', this.pidFile];
  }

  private signalRedis(signal: NodeJS.Signals): boolean {
    const pid = this.redisPid;
    // The number may soon be another process's.
    if (signal === 'SIGKILL') rmSync(this.pidFile, { force: true });
    return signalProcess(pid, signal);
  }

  private startSidecarRedis(): void {
    const conf = join(this.dataDir, 'autopilot', 'redis.conf');
    this.sidecarRedis = this.spawn([this.plan.redisServer, conf, '--replicaof', '127.0.0.1', '0']);
    void this.sidecarRedis.exited.then(() => {
      if (this.powered) this.restartTimer = setTimeout(() => this.startSidecarRedis(), RESTART_DELAY_MS);
    });
  }

  private powerOff(): void {
    this.powered = false;
    clearTimeout(this.restartTimer);
  }

  private command(verb: string, ...args: string[]): string[] {
    return [...this.plan.autopilot, verb, ...this.flags, ...args];
  }

  private spawn(command: readonly string[]): Child {
    return new Child([...this.plan.launcher, ...command], this.env, (line) => this.journal.add(this.name, line));
  }

  private note(what: string): void {
    this.journal.add('lab', `>>> ${this.name}: ${what}`);
  }
}
