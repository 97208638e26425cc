import { isIP } from 'node:net';
import type { UserError } from '../../base/errors.ts';
import type { Observation } from '../../core/io.ts';
import type { Endpoint, FilesAtStart, DesiredRedisState, RedisView } from '../../core/model/redis.ts';
import { dnsCache, type DnsCache } from '../../base/dns-cache.ts';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { StandbySourceCommands } from './standby-source.ts';
import { ApplicationConnections } from './application-connections.ts';
import { countBlockedBarriers, listBarriers } from './barrier-clients.ts';
import { describeReply, type RedisCommand } from './client.ts';
import { RedisConnection, type BatchResult } from './connection.ts';
import { failureFrom } from './failures.ts';
import type { RedisServerInfo } from './handshake.ts';
import { commandsFor, DISCONNECT, UNPAUSE } from './desired-state.ts';
import { PauseTracker } from './pause-tracker.ts';
import { RefusedWriters } from './refused-writers.ts';
import { ReplicationSecret } from './replication-secret.ts';
import { HOLD_SCRIPTS, ScriptFence } from './script-fence.ts';
import { Detour, type DetourOptions } from './detour.ts';
import { UpstreamNames } from './upstream-names.ts';
import { parsePollReplies, pollCommands, viewFrom, type PollReplies } from './view.ts';

export type RedisObservation = Extract<Observation, { kind: 'redis' | 'redisFailed' | 'redisDown' }>;

export interface SteeringOptions {
  /** Where the agent reaches its Redis. */
  readonly endpoint: Endpoint;
  /** Where other members reach it. */
  readonly announce: Endpoint;
  readonly keyring: Pick<Keyring, 'current' | 'onChange'>;
  readonly standbySource?: StandbySourceCommands | undefined;
  readonly resolver?: DnsCache;
  /** Missing where Redis cannot be made to listen on loopback only. */
  readonly detour?: DetourOptions | undefined;
  readonly observe: (observation: RedisObservation) => void;
  readonly onServer?: (server: RedisServerInfo) => void;
  /** Called once for each Redis process, before its first view. Null if it is unknown which files Redis loaded. */
  readonly filesOf?: (server: RedisServerInfo) => FilesAtStart | null;
  /** Gets Redis's parameters with each view. */
  readonly onConfig?: (config: (name: string) => string) => void;
  readonly onRefusal?: (error: UserError) => void;
  readonly onWritersClosed?: (count: number) => void;
}

const NO_FILES: FilesAtStart = { hadSnapshot: false, replacedSince: null };

/**
 * Carries out the core's `poll`, `steer`, `disconnectClients` and `unpause` on one Redis. It depends on nothing else in
 * the agent.
 */
export class Steering {
  readonly connection: RedisConnection;
  readonly detour: Detour | undefined;
  /** The ids that Redis has given to the connections on which proxies send their barriers. */
  barrierClientIds: readonly number[] = [];
  private readonly applications: ApplicationConnections;
  private readonly replication: ReplicationSecret;
  private readonly resolver: DnsCache;
  private readonly names: UpstreamNames;
  private readonly scripts = new ScriptFence();
  private readonly pause = new PauseTracker();
  private isWritable = false;
  private seenUsers: readonly string[] = [];
  /**
   * The ACL users created since the last view was asked for, each with the number of the last batch that created it.
   */
  private readonly createdUsers = new Map<string, number>();
  /** Why the last desired state could not be applied, if its upstream's name had no address. */
  private unresolved: string | null = null;
  private version = '';
  private known: Pick<RedisView, 'server' | 'files'> = { server: '', files: NO_FILES };
  private batchCount = 0;

  constructor(private readonly options: SteeringOptions) {
    this.connection = new RedisConnection({
      endpoint: options.endpoint,
      keyring: options.keyring,
      onServer: (server) => {
        this.version = server.version;
        this.known = { server: server.name, files: options.filesOf?.(server) ?? NO_FILES };
        this.scripts.onServer(server);
        options.onServer?.(server);
      },
      onRefusal: (error) => options.onRefusal?.(error),
      onDown: (reason) => {
        this.pause.onDown();
        this.applications.onDown();
        options.observe({ kind: 'redisDown', reason });
      },
    });
    this.detour = options.detour && new Detour(this.connection, options.detour);
    const refusedWriters = new RefusedWriters(this.connection, (count) => options.onWritersClosed?.(count));
    this.applications = new ApplicationConnections(refusedWriters, this.detour);
    const resolver = (this.resolver = options.resolver ?? dnsCache);
    this.names = new UpstreamNames(resolver);
    this.replication = new ReplicationSecret(this.connection, options.keyring, resolver.resolve);
  }

  /** Reads a view of Redis. The same batch renews the pause that holds scripts, if there is one. */
  poll(seq: number): void {
    this.run(seq, this.scripts.holding, [HOLD_SCRIPTS]);
  }

  /** Steers only the process with this run id. If Redis has restarted since the core saw it, it is only polled. */
  steer(seq: number, runId: string, wanted: DesiredRedisState): void {
    // Redis is parked while its upstream's name does not resolve, which is safe after any state. The core then sees
    // that the view does not match, and steers again.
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
      paused: this.pause.mayBeInForce,
      writable: this.isWritable,
      scripts: scripts.action,
      disconnects: this.applications.mustDisconnectFor(desired),
      standbySource: this.options.standbySource,
    });
    this.applications.beforeSteering(desired);
    if (desired.kind === 'primary') {
      for (const user of desired.users) this.createdUsers.set(user, this.batchCount + 1);
    }
    const notePause = this.pause.beforeSteering(desired);
    this.run(seq, runId, commands, (result) => {
      notePause?.(result);
      if (result.kind === 'answered') scripts.done();
    });
  }

  disconnectClients(): void {
    this.applications.beforeDisconnecting();
    const commands = [...DISCONNECT];
    if (this.pause.mayBeInForce && this.scripts.holding === null) commands.push(UNPAUSE);
    this.connection.send(() => commands, this.pause.beforeUnpause());
  }

  unpause(): void {
    this.connection.send(() => [UNPAUSE], this.pause.beforeUnpause());
  }

  /** Tells the detour where to forward. A host name is resolved once here, and not for each connection. */
  forwardDetourTo(primary: Endpoint | null): void {
    const [address] = primary && !isIP(primary.host) ? this.resolver.known(primary.host) : [];
    this.detour?.forwardTo(primary && { ...primary, host: address ?? primary.host });
  }

  /** Sends `steps` if Redis has this run id, then a poll in the same batch, and passes the result to the core. */
  private run(
    seq: number,
    runId: string | null,
    steps: readonly RedisCommand[],
    onResult?: (result: BatchResult) => void,
  ): void {
    const batch = ++this.batchCount;
    const { observe } = this.options;
    const stepsFor = (actual: string): readonly RedisCommand[] => (actual === runId ? steps : []);
    const barriers = listBarriers(this.barrierClientIds);
    const withPoll = (server: RedisServerInfo): RedisCommand[] => [
      ...stepsFor(server.runId),
      ...pollCommands(server.version),
      ...barriers,
    ];
    this.connection.send(withPoll, (result) => {
      onResult?.(result);
      if (result.kind === 'failed')
        return observe({ kind: 'redisFailed', seq, reason: result.reason, cause: result.cause });
      if (result.kind === 'down') {
        if (result.known) observe({ kind: 'redisDown', reason: result.reason });
        return;
      }

      const commands = stepsFor(result.runId);
      const replies = result.replies.slice(0, result.replies.length - barriers.length);
      let polled: PollReplies;
      let view: RedisView;
      try {
        polled = parsePollReplies(replies.slice(commands.length));
        view = viewFrom({ runId: result.runId, ...this.known }, polled);
        const blockedClients = view.blockedClients - countBlockedBarriers(result.replies.slice(replies.length));
        view = { ...view, blockedClients, detour: this.detour?.progress };
      } catch (error) {
        return observe({ kind: 'redisFailed', seq, ...failureFrom(error) });
      }
      this.seenUsers = view.users;
      this.isWritable = !view.readOnly;
      this.options.onConfig?.(polled.config);
      this.replication.onView(view);
      this.applications.onView(view, polled.info, this.version);
      for (const [user, createdIn] of this.createdUsers) if (createdIn <= batch) this.createdUsers.delete(user);

      const index = replies.findIndex((reply) => reply instanceof Error);
      const refused = index < 0 ? this.unresolved : `${commands[index]?.[0]}: ${describeReply(replies[index])}`;
      observe({ kind: 'redis', seq, view: this.names.toCore(view), refused });
    });
  }
}
