import { isIP } from 'node:net';
import type { UserError } from '../../base/errors.ts';
import type { Observation } from '../../core/io.ts';
import type { Endpoint, FilesAtStart, DesiredRedisState, RedisView } from '../../core/model/redis.ts';
import { DnsCache } from '../../base/dns-cache.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { SourceLink } from './source-link.ts';
import { Applications } from './applications.ts';
import { describeReply, type RedisCommand } from './client.ts';
import { RedisConnection, type BatchResult } from './connection.ts';
import { failureFrom } from './failures.ts';
import type { RedisServerInfo } from './handshake.ts';
import { commandsFor, DISCONNECT, UNPAUSE } from './desired-state.ts';
import { RefusedWriters } from './refused-writers.ts';
import { ReplicationSecret } from './replication-secret.ts';
import { HOLD_SCRIPTS, ScriptFence } from './script-fence.ts';
import { Detour, type DetourOptions } from './detour.ts';
import { UpstreamNames } from './upstream-names.ts';
import { configIn, infoIn, parseView, viewCommands } from './view.ts';

export type RedisObservation = Extract<Observation, { kind: 'redis' | 'redisFailed' | 'redisDown' }>;

export interface SteeringOptions {
  /** Where the agent reaches its Redis. */
  readonly endpoint: Endpoint;
  /** Where other members reach it. */
  readonly announce: Endpoint;
  readonly keyring: Pick<Keyring, 'current' | 'onChange'>;
  readonly sourceLink?: SourceLink | undefined;
  readonly resolver?: DnsCache;
  /** Missing where Redis cannot be made to listen on loopback only. */
  readonly detour?: DetourOptions | undefined;
  readonly observe: (observation: RedisObservation) => void;
  readonly onServer?: (server: RedisServerInfo) => void;
  /** Asked once for each Redis process, before its first view. Null if the files cannot be told. */
  readonly filesOf?: (server: RedisServerInfo) => FilesAtStart | null;
  /** Gets Redis's parameters with each view. */
  readonly onConfig?: (config: (name: string) => string) => void;
  readonly onRefusal?: (error: UserError) => void;
  readonly onWritersClosed?: (count: number) => void;
}

const NO_FILES: FilesAtStart = { hadSnapshot: false, replacedSince: null };

/** Carries out the core's `look`, `steer` and `disconnectClients` on one Redis. It needs nothing else of the agent. */
export class Steering {
  readonly connection: RedisConnection;
  readonly detour: Detour | undefined;
  private readonly applications: Applications;
  private readonly replication: ReplicationSecret;
  private readonly resolver: DnsCache;
  private readonly names: UpstreamNames;
  private readonly scripts = new ScriptFence();
  private isWritable = false;
  private seenUsers: readonly string[] = [];
  /** The users that no view has accounted for yet, each with the number of the last batch that created it. */
  private readonly createdUsers = new Map<string, number>();
  private unresolved: string | null = null;
  private version = '';
  private known: Pick<RedisView, 'server' | 'files'> = { server: '', files: NO_FILES };
  private batchCount = 0;
  /** Our last pause. Its end is unknown until Redis has answered. */
  private pause: { endsAtMs: number } | null = null;

  constructor(private readonly options: SteeringOptions) {
    this.connection = new RedisConnection({
      endpoint: options.endpoint,
      keyring: options.keyring,
      onServer: (server) => {
        this.version = server.version;
        this.known = { server: server.name, files: options.filesOf?.(server) ?? NO_FILES };
        this.scripts.meet(server);
        options.onServer?.(server);
      },
      onRefusal: (error) => options.onRefusal?.(error),
      onDown: (reason) => {
        this.pause = null;
        this.applications.onDown();
        options.observe({ kind: 'redisDown', reason });
      },
    });
    this.detour = options.detour && new Detour(this.connection, options.detour);
    const refusedWriters = new RefusedWriters(this.connection, (count) => options.onWritersClosed?.(count));
    this.applications = new Applications(refusedWriters, this.detour);
    const resolver = (this.resolver = options.resolver ?? new DnsCache());
    this.names = new UpstreamNames(resolver);
    this.replication = new ReplicationSecret(this.connection, options.keyring, resolver.resolve);
  }

  /** It renews a hold on scripts, if there is one. */
  poll(seq: number): void {
    this.run(seq, this.scripts.holding, [HOLD_SCRIPTS]);
  }

  /** A Redis with another run id has restarted unseen, and only gets a look. */
  steer(seq: number, runId: string, wanted: DesiredRedisState): void {
    // Parked is safe after any desired state. The core sees that Redis does not follow, and steers again.
    const resolved = this.names.toRedis(wanted);
    const desired = resolved ?? { kind: 'parked' };
    this.unresolved = !resolved && wanted.kind === 'replica' ? `${wanted.upstream.host} does not resolve` : null;
    this.replication.onSteer(runId, desired);
    const scripts = this.scripts.steer(runId, desired);
    const commands = commandsFor(desired, {
      secrets: this.options.keyring.current.secrets,
      secret: this.replication.secret,
      announce: this.options.announce,
      users: [...new Set([...this.seenUsers, ...this.createdUsers.keys()])],
      paused: this.isPaused(),
      writable: this.isWritable,
      scripts: scripts.step,
      disconnects: this.applications.beforeSteering(desired),
      sourceLink: this.options.sourceLink,
    });
    if (desired.kind === 'primary') {
      for (const user of desired.users) this.createdUsers.set(user, this.batchCount + 1);
    }
    const notePause = this.followPause(desired);
    this.run(seq, runId, commands, (result) => {
      notePause?.(result);
      if (result.kind === 'answered') scripts.done();
    });
  }

  disconnectClients(): void {
    this.applications.beforeDisconnecting();
    const commands = [...DISCONNECT];
    if (this.isPaused() && this.scripts.holding === null) commands.push(UNPAUSE);
    this.connection.send(() => commands, this.forgetPauseOnceEnded());
  }

  unpause(): void {
    this.connection.send(() => [UNPAUSE], this.forgetPauseOnceEnded());
  }

  /** A name is looked up once here, and not for each connection. */
  leadDetourTo(primary: Endpoint | null): void {
    const [address] = primary && !isIP(primary.host) ? this.resolver.known(primary.host) : [];
    this.detour?.leadTo(primary && { ...primary, host: address ?? primary.host });
  }

  private isPaused(): boolean {
    return this.pause !== null && performance.now() < this.pause.endsAtMs;
  }

  private followPause(desired: DesiredRedisState): ((result: BatchResult) => void) | null {
    if (desired.kind === 'parked') return null;
    if (desired.kind === 'replica' || desired.pauseMs === 0) return this.forgetPauseOnceEnded();
    const pause = (this.pause = { endsAtMs: Infinity });
    return () => (pause.endsAtMs = performance.now() + desired.pauseMs);
  }

  private forgetPauseOnceEnded(): (result: BatchResult) => void {
    const { pause } = this;
    return (result) => {
      const ended = result.kind === 'answered' && !result.replies.some((reply) => reply instanceof Error);
      if (ended && this.pause === pause) this.pause = null;
    };
  }

  private run(
    seq: number,
    runId: string | null,
    steps: readonly RedisCommand[],
    onResult?: (result: BatchResult) => void,
  ): void {
    const batch = ++this.batchCount;
    const { observe } = this.options;
    const stepsFor = (actual: string): readonly RedisCommand[] => (actual === runId ? steps : []);
    const withView = (server: RedisServerInfo): RedisCommand[] => [
      ...stepsFor(server.runId),
      ...viewCommands(server.version),
    ];
    this.connection.send(withView, (result) => {
      onResult?.(result);
      if (result.kind === 'failed')
        return observe({ kind: 'redisFailed', seq, reason: result.reason, cause: result.cause });
      if (result.kind === 'down') {
        if (result.known) observe({ kind: 'redisDown', reason: result.reason });
        return;
      }

      const commands = stepsFor(result.runId);
      const replies = result.replies.slice(commands.length);
      let view: RedisView;
      try {
        view = { ...parseView({ runId: result.runId, ...this.known }, replies), detour: this.detour?.progress };
      } catch (error) {
        return observe({ kind: 'redisFailed', seq, ...failureFrom(error) });
      }
      this.seenUsers = view.users;
      this.isWritable = !view.readOnly;
      this.options.onConfig?.(configIn(replies));
      this.replication.onView(view);
      this.applications.onView(view, infoIn(replies), this.version);
      for (const [user, createdIn] of this.createdUsers) if (createdIn <= batch) this.createdUsers.delete(user);

      const index = result.replies.findIndex((reply) => reply instanceof Error);
      const refused = index < 0 ? this.unresolved : `${commands[index]?.[0]}: ${describeReply(result.replies[index])}`;
      observe({ kind: 'redis', seq, view: this.names.toCore(view), refused });
    });
  }
}
