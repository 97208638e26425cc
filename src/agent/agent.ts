import { randomUUID } from 'node:crypto';
import { StateWriter } from '../adapters/data-dir/state.ts';
import { addRoutes, STATUS_FORMAT } from '../adapters/http/routes.ts';
import { HttpServer } from '../adapters/http/server.ts';
import { PeerLinks } from '../adapters/peers/peers.ts';
import type { RedisPlan } from '../adapters/redis-conf/plan.ts';
import type { Store } from '../adapters/store/store.ts';
import { dnsCache } from '../base/dns-cache.ts';
import type { Logger } from '../base/log.ts';
import type { MemberAnswer } from '../client/group-status.ts';
import type { LocalResults } from '../client/local-commands.ts';
import type { LocalStatus } from '../client/local-status.ts';
import { keyringOf } from '../config/credentials/keyring.ts';
import type { Settings } from '../config/schema.ts';
import type { Action, Decision, MemberOptions } from '../core/io.ts';
import { Member } from '../core/member.ts';
import type { SavedState } from '../core/model/saved-state.ts';
import type { MemberStatus } from '../core/model/status.ts';
import type { FeatureContext, Inheritance } from '../features/feature.ts';
import { DecisionLog } from './decision-log.ts';
import { AgentEvents } from './events.ts';
import { FeatureTroubles } from './feature-troubles.ts';
import { LocalCommands } from './local-commands.ts';
import { Loop } from './loop.ts';
import { memberOptions } from './member-options.ts';
import { needsLocalRedis, othersHoldData, othersServe } from './other-members.ts';
import { perform, type ActionTargets } from './perform.ts';
import { LocalRedis } from './redis/local-redis.ts';
import { RunningFeatures } from './running-features.ts';
import { dependsOnStore, StoreCalls } from './store-calls.ts';

/** Why the agent exits. After `detached`, Redis runs on as it is. */
export type AgentExit =
  | ({ readonly kind: 'stopped' } & Pick<Extract<Action, { kind: 'exit' }>, 'saved' | 'clean' | 'failure'>)
  | { readonly kind: 'detached' }
  | { readonly kind: 'failed'; readonly error: unknown };

export interface AgentOptions {
  readonly plan: RedisPlan;
  /** Reads the settings and the Redis configuration again. */
  readonly replan: () => RedisPlan;
  readonly name: string;
  readonly host: string;
  readonly saved: SavedState | null;
  readonly inherited: Inheritance | null;
  readonly store: Store;
  readonly log: Logger;
  /** Called when the agent is done. The caller then calls `close`. */
  readonly onExit: (exit: AgentExit) => void;
  readonly upgrade: () => Promise<LocalResults['upgrade']>;
}

/** Joins the core to its adapters and to the features, and starts and stops them in order. */
export class Agent {
  readonly redis: LocalRedis;
  readonly localCommands: LocalCommands;
  private settings: Settings;
  private readonly incarnation = randomUUID();
  private readonly loop: Loop;
  private readonly http = new HttpServer();
  private readonly peers: PeerLinks;
  private readonly store: StoreCalls;
  private readonly stateWriter: StateWriter;
  private readonly events: AgentEvents;
  private readonly decisionLog: DecisionLog;
  private readonly features: RunningFeatures;
  private readonly troubles: FeatureTroubles;
  private readonly closing = new AbortController();
  private phase: 'starting' | 'running' | 'stopping' | 'closed' = 'starting';
  /** Whether `start` came as far as Redis. Until then, this agent must not stop Redis. */
  private ownsRedis = false;

  constructor(private readonly options: AgentOptions) {
    const { plan, replan, name, host, saved, log, onExit } = options;
    const settings = (this.settings = { ...plan.settings, name, advertise: host });
    const loop = (this.loop = new Loop(new Member(this.memberOptions(), saved, performance.now()), {
      perform: (action) => perform(action, targets),
      afterStep: (decisions, status) => this.afterStep(decisions, status),
    }));
    const { observe } = loop;
    const events = (this.events = new AgentEvents(log));
    const features = (this.features = new RunningFeatures(log));
    const store = (this.store = new StoreCalls({ store: options.store, log, observe, onCall: events.storeCall.emit }));
    options.store.hurryWhile?.(() => dependsOnStore(loop.status()));
    const stateWriter = (this.stateWriter = new StateWriter(settings.dataDir, log));
    this.troubles = new FeatureTroubles(log, () => setImmediate(() => this.afterTroubles()));
    this.decisionLog = new DecisionLog(log);
    this.localCommands = new LocalCommands({
      plan,
      replan,
      log,
      loop,
      settingsInForce: () => this.settings,
      apply: (reloaded) => this.reconfigure(reloaded),
      upgrade: options.upgrade,
    });
    const address = { host, httpPort: settings.httpPort };
    const peers = (this.peers = new PeerLinks({
      self: { group: settings.group, name, incarnation: this.incarnation, address, keyring: keyringOf(settings) },
      timeoutMs: settings.failureTimeoutMs,
      resolver: dnsCache,
      log,
      observe,
      onProxy: events.proxy.emit,
    }));
    const redis = (this.redis = new LocalRedis({
      plan: { ...plan, settings },
      announce: { host, port: settings.redisPort },
      saved,
      log,
      observe,
      beforeFirstStart: () => features.beforeRedisStart(),
      onNewProcess: events.redisProcess.emit,
      othersHoldData: () => othersHoldData(loop.status()),
      othersServe: () => othersServe(loop.status(), this.settings),
      othersNeedRedis: () => needsLocalRedis(loop.status(), this.settings),
      onFatal: (error) => onExit({ kind: 'failed', error }),
    }));
    events.status.add((status) => redis.onStatus(status));
    const targets: ActionTargets = {
      ...{ store, redis, peers, stateWriter, features, observe },
      settings: () => this.settings,
      exit: (action) => onExit({ ...action, kind: 'stopped' }),
    };
  }

  /** The ports are opened first, so that a port in use is found before any data is touched. */
  async start(): Promise<void> {
    const { settings, http, features } = this;
    addRoutes(http, () => this.fullStatus());
    http.onUpgrade((...upgrade) => this.peers.accept(...upgrade));
    await http.listen(settings.httpPort, settings.bind, keyringOf(settings));
    await this.localCommands.open();
    await features.start(() => this.featureContext());
    if (this.phase !== 'starting') return;

    this.ownsRedis = true;
    await this.redis.start();
    await features.beforeFirstStep();
    if (this.phase !== 'starting') return;

    this.phase = 'running';
    features.onRunning();
    this.store.watch();
    this.loop.start();
  }

  /** Begins an orderly stop. The core ends it with an `exit` action. */
  async stop(): Promise<void> {
    if (this.phase === 'starting') this.options.onExit({ kind: 'stopped', saved: false, clean: null, failure: null });
    if (this.phase !== 'running') return;
    this.phase = 'stopping';
    await this.features.beforeStop();
    this.loop.observe({ kind: 'stop', lingerMs: this.lingerMs() });
  }

  status(): LocalStatus {
    const status = this.troubles.addTo(this.loop.status());
    return { ...status, maintenance: this.localCommands.maintenance.isOn, ...this.features.statusFields() };
  }

  /** What an upgrade must wait for, or null. */
  busyWith(): string | null {
    if (this.phase !== 'running') return this.phase === 'starting' ? 'it is starting' : 'it is stopping';
    return this.loop.status().handingOver ? 'it is handing over' : this.features.busyWith();
  }

  /** Stops the core from taking any further step. */
  halt(): void {
    this.loop.stop();
  }

  async close(exit: AgentExit): Promise<void> {
    const stopped = exit.kind === 'stopped' ? exit : null;
    const wasOrderly = this.phase === 'stopping' && stopped !== null;
    this.phase = 'closed';
    this.halt();
    this.closing.abort();
    // The last step's decisions and status reach the log and the listeners in an immediate that is already queued.
    await new Promise(setImmediate);
    await this.stateWriter.flush();
    this.http.close();
    this.peers.close();

    const stopsRedis = exit.kind !== 'detached' && this.ownsRedis;
    if (!stopsRedis) await this.redis.detach();
    await Promise.all([
      this.localCommands.close(),
      this.features.stop(),
      stopsRedis && this.redis.stop(stopped?.saved ?? false, stopped?.clean ?? null),
    ]);
    this.store.close();
    await this.features.afterStop(wasOrderly);
  }

  /**
   * How long a stopping member stays, for clients' addresses to leave it. A pod's address vanishes with the pod, and a
   * client that is still sent there waits seconds for an answer. Outside a pod that client is refused at once, so only
   * a primary stays, to forward its clients to the new primary.
   */
  private lingerMs(): number {
    const forwardsClients = this.loop.status().role === 'primary' && this.redis.steering.detour?.isPossible;
    return process.env.KUBERNETES_SERVICE_HOST || forwardsClients ? this.settings.addressDelayMs : 0;
  }

  private afterStep(decisions: readonly Decision[], status: MemberStatus): void {
    this.peers.follow(status.record);
    for (const decision of decisions) this.decisionLog.write(decision);
    this.events.emitStatusIfChanged(this.troubles.addTo(status));
  }

  private afterTroubles(): void {
    if (this.phase !== 'running' && this.phase !== 'stopping') return;
    this.events.emitStatusIfChanged(this.troubles.addTo(this.loop.status()));
  }

  private fullStatus(): MemberAnswer | null {
    return this.phase === 'starting' ? null : { format: STATUS_FORMAT, group: this.settings.group, ...this.status() };
  }

  private reconfigure(reloaded: Settings): void {
    const { name, host, log } = this.options;
    const settings = (this.settings = { ...reloaded, name, advertise: host });
    log.level = settings.logLevel;
    this.redis.confWatch.settings = settings;
    this.loop.observe({ kind: 'reconfigured', options: this.memberOptions() });
    this.events.settings.emit(settings);
  }

  private memberOptions(): MemberOptions {
    const { plan, name, host, store } = this.options;
    return {
      ...memberOptions({ ...plan, settings: this.settings }, name, host, this.incarnation),
      home: store.namespace,
    };
  }

  private featureContext(): FeatureContext {
    const { settings, loop, events, redis } = this;
    const { log, store, inherited } = this.options;
    return {
      settings,
      inherited,
      log,
      store,
      closing: this.closing.signal,
      route: (path, route) => this.http.route(path, route),
      status: () => this.troubles.addTo(loop.status()),
      fullStatus: () => this.fullStatus(),
      reportTroubles: this.troubles.report,
      onStatus: events.status.add,
      onSettings: events.settings.add,
      onRedisProcess: events.redisProcess.add,
      onStoreCall: events.storeCall.add,
      onProxy: events.proxy.add,
      observeProxies: loop.observe,
      setBarrierClients: (ids) => (redis.steering.barrierClientIds = ids),
      observeSource: loop.observe,
      observeFitness: loop.observe,
      isUserLogin: (name, password) => this.features.isUserLogin(name, password),
      redis: redis.endpoint,
      redisPlan: redis.plan,
      askRedis: (commands) => redis.steering.connection.ask(commands),
      beforeMaxmemory: (value) => redis.backlog.beforeMaxmemory(value),
    };
  }
}
