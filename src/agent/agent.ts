import { randomUUID } from 'node:crypto';
import type { Logger } from '../base/log.ts';
import type { Action, Decision, MemberOptions } from '../core/io.ts';
import { Member } from '../core/member.ts';
import type { SavedState } from '../core/model/saved-state.ts';
import type { MemberStatus } from '../core/model/status.ts';
import { StateWriter } from '../adapters/data-dir/state.ts';
import { followGroupSettings, type GroupSettings } from '../features/group-settings/service.ts';
import { addRoutes } from '../adapters/http/routes.ts';
import { HttpServer } from '../adapters/http/server.ts';
import { measured } from '../features/metrics/calls.ts';
import { PeerLinks } from '../adapters/peers/peers.ts';
import { DnsCache } from '../base/dns-cache.ts';
import { keyringOf } from '../config/credentials/keyring.ts';
import type { Settings } from '../config/schema.ts';
import type { Store } from '../adapters/store/store.ts';
import type { RedisPlan } from '../adapters/redis-conf/plan.ts';
import { askOthers } from './ask-others.ts';
import { Changes } from './changes.ts';
import { Controls } from './controls.ts';
import { DecisionLog } from './decision-log.ts';
import type { LocalStatus } from '../client/local-status.ts';
import { Loop } from './loop.ts';
import { needsOwnRedis, othersHoldData } from './other-members.ts';
import { memberOptions } from './member-options.ts';
import { OwnRedis } from './own-redis.ts';
import type { FeatureContext } from '../features/feature.ts';
import { Features } from './features.ts';
import { StoreErrands } from './store-errands.ts';
import { UserCommands } from '../features/user-commands/user-commands.ts';

export type Ending =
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
  readonly store: Store;
  readonly log: Logger;
  /** The agent is done, and waits to be closed. */
  readonly onEnd: (ending: Ending) => void;
}

/** Joins the core to its adapters. */
export class Agent {
  readonly redis: OwnRedis;
  readonly controls: Controls;
  private settings: Settings;
  private readonly incarnation = randomUUID();
  private readonly loop: Loop;
  private readonly http = new HttpServer();
  private readonly resolver = new DnsCache();
  private readonly peers: PeerLinks;
  private readonly store: StoreErrands;
  private readonly stateWriter: StateWriter;
  private readonly commands: UserCommands;
  private readonly changes: Changes;
  private readonly decisionLog: DecisionLog;
  private readonly services: Features;
  private groupSettings: GroupSettings | undefined;
  private phase: 'starting' | 'running' | 'stopping' | 'closed' = 'starting';
  /** Whether `start` came as far as Redis. Before that, Redis is not this agent's to stop. */
  private ownsRedis = false;

  constructor(private readonly options: AgentOptions) {
    const { plan, replan, name, host, saved, log } = options;
    const settings = (this.settings = { ...plan.settings, name, advertise: host });
    const { incarnation } = this;
    const address = { host, httpPort: settings.httpPort };
    const member = new Member(this.memberOptions(), saved, performance.now());
    this.loop = new Loop(member, {
      perform: (action) => this.perform(action),
      afterStep: (decisions, status) => this.afterStep(decisions, status),
    });
    const { observe } = this.loop;

    this.store = new StoreErrands(measured(options.store), observe, log);
    this.stateWriter = new StateWriter(settings.dataDir, log);
    this.changes = new Changes(log);
    this.changes.onStatus((status) => this.redis.followPrimary(status));
    this.decisionLog = new DecisionLog(log);
    this.services = new Features(observe, log);
    this.commands = new UserCommands(settings, this.loop, log);
    this.controls = new Controls({
      plan,
      replan,
      log,
      loop: this.loop,
      inForce: () => this.settings,
      apply: (reloaded) => this.reconfigure(reloaded),
    });
    this.peers = new PeerLinks({
      self: { group: settings.group, name, incarnation, address, keyring: keyringOf(settings) },
      timeoutMs: settings.failureTimeoutMs,
      resolver: this.resolver,
      log,
      observe,
    });
    this.redis = new OwnRedis({
      plan: { ...plan, settings },
      announce: { host, port: settings.redisPort },
      log,
      observe,
      preStart: () => this.commands.hooks.preStart(),
      othersHoldData: () => othersHoldData(this.loop.status()),
      othersServe: () => {
        const status = this.loop.status();
        return othersHoldData(status) && !needsOwnRedis(status, this.memberOptions());
      },
      onFatal: (error) => options.onEnd({ kind: 'failed', error }),
    });
  }

  /** Ports come first, so that a busy one is found before any data is touched. */
  async start(): Promise<void> {
    const { settings, http, loop } = this;
    addRoutes(http, settings.group, () => (this.phase === 'starting' ? null : this.status()));
    http.onUpgrade((...upgrade) => this.peers.accept(...upgrade));
    await http.listen(settings.httpPort, settings.bind, keyringOf(settings));
    await this.controls.open();
    await this.commands.startCoprocesses();
    const context = this.serviceContext();
    await this.services.start(context);
    this.groupSettings = followGroupSettings(context, (value) => this.redis.backlog.beforeMaxmemory(value));
    if (this.phase !== 'starting') return;
    this.ownsRedis = true;
    await this.redis.start();
    await this.services.beforeFirstStep();
    if (this.phase !== 'starting') return;

    this.phase = 'running';
    this.commands.start();
    this.changes.onStatus(this.commands.onStatus);
    this.store.watch();
    loop.start();
  }

  /** Begins the ordered stop. The core says when it is over. */
  async stop(): Promise<void> {
    if (this.phase === 'starting') this.options.onEnd({ kind: 'stopped', saved: false, clean: null, failure: null });
    if (this.phase !== 'running') return;
    this.phase = 'stopping';
    // The core hears of the stop only after the hook. Until then, a member that is not primary must not become it.
    if (this.settings.hooks.preStop && this.loop.status().role !== 'primary') {
      this.loop.observe({ kind: 'maintenance', on: true });
    }
    await this.commands.hooks.preStop();
    this.loop.observe({ kind: 'stop', lingerMs: this.lingerMs() });
  }

  /**
   * A pod's address goes with the pod, and a client that is still led there waits seconds for an answer. Elsewhere it is
   * refused at once, so only a primary stays, to pass its clients on.
   */
  private lingerMs(): number {
    const passesOn = this.loop.status().role === 'primary' && this.redis.steering.detour?.isPossible;
    return process.env.KUBERNETES_SERVICE_HOST || passesOn ? this.settings.addressDelayMs : 0;
  }

  /** Decides nothing more. */
  halt(): void {
    this.loop.stop();
  }

  async close(ending: Ending): Promise<void> {
    const wasStopping = this.phase === 'stopping';
    this.phase = 'closed';
    this.halt();
    this.commands.windDown();
    this.groupSettings?.stop();
    // Lets the last step be logged and published.
    await new Promise(setImmediate);
    await this.stateWriter.flush();
    this.http.close();
    this.peers.close();

    if (ending.kind === 'detached' || !this.ownsRedis) await this.redis.detach();
    const stopped = ending.kind === 'stopped' ? ending : null;
    await Promise.all([
      this.controls.close(),
      this.services.stop(),
      ending.kind !== 'detached' && this.ownsRedis && this.redis.stop(stopped?.saved ?? false, stopped?.clean ?? null),
    ]);
    this.store.close();
    if (wasStopping && stopped) await this.commands.hooks.postStop();
    await this.commands.stopCoprocesses();
  }

  private perform(action: Action): void {
    const { observe } = this.loop;
    switch (action.kind) {
      case 'read':
        return this.store.read();
      case 'write':
        return this.store.write(action.record, action.version);
      case 'poll':
        return this.redis.steering.poll(action.seq);
      case 'steer':
        return this.redis.steering.steer(action.seq, action.runId, action.desired);
      case 'disconnectClients':
        return this.redis.steering.disconnectClients();
      case 'unpause':
        return this.redis.steering.unpause();
      case 'stopScript':
        return this.redis.stopScript();
      case 'killRedis':
        return this.redis.kill();
      case 'save':
        return this.redis.save();
      case 'setAside':
        return this.redis.setAside(action.label);
      case 'load':
        return this.services.load(action.backup);
      case 'send':
        return this.peers.send(action.to, action.report);
      case 'probe':
      case 'survey':
      case 'inquire':
      case 'checkPort':
      case 'diagnoseSync':
        return void askOthers(action, this.settings, this.peers, this.resolver).then(
          (answer) => answer && observe(answer),
        );
      case 'persist':
        return this.stateWriter.write(action.state, action.durable);
      case 'exit':
        return this.options.onEnd({ ...action, kind: 'stopped' });
      case 'note':
        return;
    }
  }

  private afterStep(decisions: readonly Decision[], status: MemberStatus): void {
    this.peers.follow(status.record);
    for (const decision of decisions) this.decisionLog.write(decision);
    this.changes.publish(decisions, status);
  }

  private status(): LocalStatus {
    const redisSettings = this.groupSettings?.progress() ?? null;
    return { ...this.loop.status(), maintenance: this.controls.maintenance.on, redisSettings };
  }

  private reconfigure(reloaded: Settings): void {
    const { name, host, log } = this.options;
    const settings = (this.settings = { ...reloaded, name, advertise: host });
    log.level = settings.logLevel;
    this.loop.observe({ kind: 'reconfigured', options: this.memberOptions() });
    this.commands.reconfigure(settings);
    this.changes.publishSettings(settings);
  }

  private memberOptions(): MemberOptions {
    const { plan, name, host, store } = this.options;
    return {
      ...memberOptions({ ...plan, settings: this.settings }, name, host, this.incarnation),
      home: store.namespace,
    };
  }

  private serviceContext(): FeatureContext {
    return {
      settings: this.settings,
      log: this.options.log,
      store: this.options.store,
      redis: { host: this.options.plan.localHost, port: this.settings.redisPort },
      status: () => this.loop.status(),
      lull: { isOn: false, over: () => Promise.resolve() },
      onStatus: (listener) => this.changes.onStatus(listener),
      onDecision: (listener) => this.changes.onDecision(listener),
      onSettings: (listener) => this.changes.onSettings(listener),
      route: (path, route) => this.http.route(path, route),
      observeSource: this.loop.observe,
      askRedis: (commands) => this.redis.steering.connection.ask(commands),
    };
  }
}
