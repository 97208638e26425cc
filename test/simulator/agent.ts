import type { Action, Observation, Presence } from '../../src/core/io.ts';
import { Member } from '../../src/core/member.ts';
import { memberOf, type GroupRecord } from '../../src/core/model/record.ts';
import type { Report } from '../../src/core/model/report.ts';
import { WRITE_ORDER, type ProposalKind } from '../../src/core/write-order.ts';
import { Pipe } from './clock.ts';
import type { Host } from './host.ts';
import type { ModelRedis } from './redis.ts';

const DOWN: Observation = { kind: 'redisDown', reason: 'refused' };

function checkWriteOrder(proposals: readonly ProposalKind[]): void {
  const ranks = proposals.map((kind) => WRITE_ORDER.indexOf(kind));
  if (ranks.some((rank, at) => rank < ranks[at - 1])) throw new Error(`Out of WRITE_ORDER: ${proposals.join(', ')}`);
}

/** One agent process: the shipped core, with the adapters' work done on the models. */
export class Agent {
  readonly watch: Pipe;
  readonly startedAtMs: number;
  readonly incarnation: string;
  /** In the world's time. */
  wakeAtMs: number;
  frozen = false;
  stopping = false;
  private readonly member: Member;
  private readonly replies: Pipe;
  private readonly pipes = new Map<Host, Pipe>();
  private readonly linked = new Set<Agent>();
  private backlog: Observation[] = [];

  constructor(readonly host: Host) {
    const { world, state } = host;
    this.watch = new Pipe(world.clock);
    this.replies = new Pipe(world.clock);
    this.wakeAtMs = this.startedAtMs = world.clock.nowMs;
    this.incarnation = world.newId();
    this.member = new Member(host.options(this.incarnation), state, this.nowMs);
    if (world.source) this.member.observe({ kind: 'source', endpoint: world.source.redis!.endpoint }, this.nowMs);
  }

  /** Each agent's clock starts at 0, and runs at its host's rate. */
  private get nowMs(): number {
    return (this.host.world.clock.nowMs - this.startedAtMs) * this.host.clockRate;
  }

  get record(): GroupRecord | null {
    return this.member.record;
  }

  status() {
    return this.member.status(this.nowMs);
  }

  observe(observation: Observation): void {
    if (this.host.agent !== this) return;
    if (this.frozen) return void this.backlog.push(observation);
    const { clock, random } = this.host.world;
    if (!this.member.observe(observation, this.nowMs)) return;
    // What arrives close together is decided on together.
    this.wakeAtMs = Math.min(this.wakeAtMs, clock.nowMs + random.between(0, 3));
  }

  /** The timer may fire before the sockets are read. */
  thaw(): void {
    const { backlog } = this;
    this.frozen = false;
    this.backlog = [];
    if (this.host.world.random.chance(0.5)) this.decide();
    this.wakeAtMs = this.host.world.clock.nowMs;
    for (const observation of backlog) this.observe(observation);
  }

  decide(): void {
    const { world, clockRate } = this.host;
    const { actions, proposals, wakeAtMs } = this.member.decide(this.nowMs, world.clock.nowMs);
    checkWriteOrder(proposals);
    this.wakeAtMs = this.startedAtMs + wakeAtMs / clockRate + 0.01;
    for (const action of actions) {
      if (world.timeline && 'reason' in action) world.tell(this.host.label, `${action.kind}: ${action.reason}`);
      if ('reason' in action) world.onDecision?.(this.host, action);
      this.perform(action);
    }
  }

  private perform(action: Action): void {
    const { host } = this;
    const { world } = host;
    switch (action.kind) {
      case 'send':
        return this.send(action.to, action.report);
      case 'poll':
        return this.command(action.seq, (redis) => ({
          kind: 'redis',
          seq: action.seq,
          view: redis.view(),
          refused: null,
        }));
      case 'steer':
        return this.command(action.seq, (redis) => {
          const refused = redis.runId === action.runId ? redis.steer(action.desired) : null;
          world.onSteered(redis);
          return { kind: 'redis', seq: action.seq, view: redis.view(), refused };
        });
      case 'disconnectClients':
        if (host.lockedOut || host.redis?.script) return;
        return host.command((redis) => {
          redis.pausedUntilMs = 0;
          world.clients.disconnect(redis);
        });
      case 'read':
        return host.store.read(this);
      case 'write':
        return host.store.write(this, action.record, action.version);
      case 'persist':
        return host.persist(action.state, action.durable);
      case 'probe':
        return this.probe(action);
      case 'survey':
        return world.clock.after(5, () => this.observe({ kind: 'surveyed', records: world.recordsSeenFrom(host) }));
      case 'inquire':
        return this.inquire(action);
      case 'checkPort': {
        const to = world.hostAt(action.endpoint.host);
        const passes = to !== undefined && world.passes(host, to) && !to.portBlocked;
        const open = passes && to.redis !== null;
        return world.clock.after(passes ? 1 : action.timeoutMs, () =>
          this.observe({ kind: 'portChecked', name: action.name, open }),
        );
      }
      case 'stopScript':
        if (host.redis?.script?.hasWritten === false) world.clock.after(1, () => host.thaw());
        return;
      case 'unpause':
        if (host.redis?.stalled === 'paused') host.redis.stalled = null;
        return host.redis?.uplink?.pump();
      case 'load':
        return this.load();
      case 'findBackup':
        return world.clock.after(world.bucket === 'slow' ? 20_000 : 5, () => {
          if (world.bucket === 'down') return this.observe({ kind: 'findBackupFailed', reason: 'the bucket is down' });
          this.observe({ kind: 'backupFound', newest: world.backup });
        });
      case 'killRedis':
        return host.killRedis();
      case 'save':
        return this.snapshot('saved');
      case 'setAside':
        return this.snapshot('setAside');
      case 'exit':
        return host.onExit();
    }
  }

  private command(seq: number, run: (redis: ModelRedis) => Observation): void {
    const { world, redis, lockedOut } = this.host;
    const reply = (observation: Observation) =>
      this.replies.send(world.random.between(0.05, 0.5), () => this.observe(observation));
    if (!redis) reply(DOWN);
    else if (redis.script) reply({ kind: 'redisFailed', seq, reason: 'BUSY', cause: 'busy' });
    else if (lockedOut) reply({ kind: 'redisFailed', seq, reason: 'it has reached maxclients', cause: 'full' });
    else this.host.command((running) => reply(run(running)));
  }

  onRedisStart(): void {
    this.replies.send(0.5, () => this.observe({ kind: 'redisUp' }));
  }

  onRedisExit(): void {
    this.replies.send(0.5, () => this.observe(DOWN));
  }

  private snapshot(kind: 'saved' | 'setAside'): void {
    const { redis, world, disk } = this.host;
    world.clock.after(world.workMs(), () => {
      const works = redis?.alive && !redis.frozen && !redis.loading && !(kind === 'setAside' && disk.lacksRoom);
      if (works) redis.save();
      if (works && kind === 'setAside') disk.setAside.push({ data: redis.data, missing: redis.missing });
      this.observe({ kind, failure: works ? null : 'Redis did not save' });
    });
  }

  /** A load that is cut short is undone, so it changes Redis wholly or not at all. */
  private load(): void {
    const { host } = this;
    const { redis, world } = host;
    const { backup } = world;
    world.clock.after(world.workMs(), () => {
      if (host.agent !== this) return;
      if (!backup) return this.observe({ kind: 'loaded', outcome: 'none' });
      if (!redis?.alive || redis.frozen) return this.observe({ kind: 'loadFailed', reason: 'Redis did not load it' });
      Object.assign(redis, {
        data: backup.data,
        missing: backup.missing,
        replId: world.newId(),
        offset: 1,
        previous: null,
        resumable: true,
        backlogFrom: 1,
      });
      redis.save();
      world.checkers.onRestored(redis);
      this.replies.send(1, () => this.observe({ kind: 'loaded', outcome: 'loaded' }));
    });
  }

  private inquire({ round, member, groupId, timeoutMs }: Extract<Action, { kind: 'inquire' }>): void {
    const { host } = this;
    const { world } = host;
    const to = world.hostAt(member.host);
    const tookMs = to && world.passes(host, to) && !to.agent?.frozen ? 4 * world.delayMs(host, to) : Infinity;
    const presence = (): Presence => {
      if (tookMs > timeoutMs) return { kind: 'silent' };
      const status = to === host ? undefined : to!.agent?.status();
      if (status?.name !== member.name || status.record?.groupId !== groupId) return { kind: 'absent' };
      const hears = status.members.filter(({ reachable, stopping }) => reachable && !stopping).map(({ name }) => name);
      return {
        kind: 'member',
        secret: to!.secret === host.secret ? 'accepted' : 'refused',
        hears,
        primary: status.primary?.name ?? null,
      };
    };
    world.clock.after(Math.min(tookMs, timeoutMs), () =>
      this.observe({ kind: 'inquired', round, name: member.name, presence: presence() }),
    );
  }

  /** Links are kept from namesakes here by nothing but the core. */
  private send(name: string, report: Report): void {
    const { host } = this;
    const { world } = host;
    const addressOf = (record: GroupRecord | null | undefined, member: string) =>
      record && memberOf(record, member)?.host;
    // A link that the other side has dialled serves too.
    const dials = (other: Host) => other.name === name && addressOf(other.agent?.record, host.name) === host.address;
    const address = addressOf(this.record, name);
    const to = address ? world.hostAt(address) : world.everyHost.find(dials);
    const agent = to?.agent;
    if (!to || !agent || to.name !== name || to.secret !== host.secret) return;
    if (host.cutFrom.has(to)) return void this.linked.delete(agent);
    let pipe = this.pipes.get(to);
    if (!pipe) this.pipes.set(to, (pipe = new Pipe(world.clock)));
    if (!this.linked.has(agent)) pipe.send(0, () => agent.observe({ kind: 'peerConnected', name: host.name }));
    this.linked.add(agent);
    const from = { host: host.address, httpPort: 8008 };
    pipe.send(world.delayMs(host, to), () => agent.observe({ kind: 'report', report, from }));
  }

  private probe({ endpoint, user, timeoutMs }: Extract<Action, { kind: 'probe' }>): void {
    const { world } = this.host;
    const to = world.hostAt(endpoint.host);
    const redis = to && world.passes(this.host, to) && !to.portBlocked && !to.lockedOut ? to.redis : null;
    const tookMs = redis && !redis.frozen ? 2 * world.delayMs(this.host, to!) : Infinity;
    const serves = tookMs < timeoutMs && !redis!.upstream && redis!.users.includes(user) && redis!.hasEnoughReplicas;
    world.clock.after(Math.min(tookMs, timeoutMs), () =>
      this.observe({ kind: 'probed', runId: serves ? redis!.runId : null }),
    );
  }
}
