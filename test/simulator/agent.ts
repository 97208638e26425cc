import type { Action, Observation } from '../../src/core/io.ts';
import { Member } from '../../src/core/member.ts';
import { memberOf, type GroupRecord } from '../../src/core/record.ts';
import type { Report } from '../../src/core/report.ts';
import { Pipe } from './clock.ts';
import type { Host } from './host.ts';
import type { ModelRedis } from './redis.ts';

const DOWN: Observation = { kind: 'redisDown', reason: 'refused' };

/** One agent process: the shipped core, with the adapters' work done on the models. */
export class Agent {
  readonly watch: Pipe;
  readonly startedAtMs: number;
  /** In the world's time. */
  wakeAtMs: number;
  frozen = false;
  stopping = false;
  private readonly member: Member;
  private readonly replies: Pipe;
  private readonly pipes = new Map<Host, Pipe>();
  private backlog: Observation[] = [];

  constructor(readonly host: Host) {
    const { world, state } = host;
    this.watch = new Pipe(world.clock);
    this.replies = new Pipe(world.clock);
    this.wakeAtMs = this.startedAtMs = world.clock.nowMs;
    this.member = new Member(host.options(), state, this.nowMs);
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
    const { actions, wakeAtMs } = this.member.decide(this.nowMs, world.clock.nowMs);
    this.wakeAtMs = this.startedAtMs + wakeAtMs / clockRate + 0.01;
    for (const action of actions) {
      if (world.timeline && 'reason' in action) world.tell(this.host.name, `${action.kind}: ${action.reason}`);
      this.perform(action);
    }
  }

  private perform(action: Action): void {
    const { host } = this;
    const { world } = host;
    switch (action.kind) {
      case 'send':
        return this.send(action.to, action.report);
      case 'look':
        return this.command((redis) => ({ kind: 'redis', seq: action.seq, view: redis.view(), refused: null }));
      case 'steer':
        return this.command((redis) => {
          const refused = redis.runId === action.runId ? redis.steer(action.posture) : null;
          world.onSteered(redis);
          return { kind: 'redis', seq: action.seq, view: redis.view(), refused };
        });
      case 'disconnectClients':
        return host.command((redis) => {
          redis.pausedUntilMs = 0;
          world.clients.disconnect(redis);
        });
      case 'read':
        return world.store.read(this);
      case 'write':
        return world.store.write(this, action.record, action.version);
      case 'persist':
        return host.persist(action.state, action.durable);
      case 'probe':
        return this.probe(action);
      case 'survey':
        return world.clock.after(5, () => this.observe({ kind: 'surveyed', records: world.recordsSeenFrom(host) }));
      case 'killRedis':
        return host.crashRedis();
      case 'save':
        return this.snapshot('saved');
      case 'setAside':
        return this.snapshot('setAside');
      case 'exit':
        return host.onExit();
    }
  }

  private command(run: (redis: ModelRedis) => Observation): void {
    const { world } = this.host;
    const reply = (observation: Observation) =>
      this.replies.send(world.random.between(0.05, 0.5), () => this.observe(observation));
    if (this.host.redis) this.host.command((redis) => reply(run(redis)));
    else reply(DOWN);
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
      const works = redis?.alive && !redis.frozen && !redis.loading;
      if (works) redis.save();
      if (works && kind === 'setAside') disk.setAside.push(redis.data);
      this.observe({ kind, failure: works ? null : 'Redis did not save' });
    });
  }

  private send(name: string, report: Report): void {
    const { host } = this;
    const { world } = host;
    const addressOf = (record: GroupRecord | null | undefined, member: string) =>
      record && memberOf(record, member)?.host;
    // A link that the other side has dialled serves too.
    const dials = (other: Host) => other.name === name && addressOf(other.agent?.record, host.name) === host.address;
    const address = addressOf(this.record, name);
    const to = address ? world.hostAt(address) : world.hosts.find(dials);
    const agent = to?.agent;
    if (!to || !agent || to.name !== name || host.cutFrom.has(to)) return;
    let pipe = this.pipes.get(to);
    if (!pipe) this.pipes.set(to, (pipe = new Pipe(world.clock)));
    pipe.send(world.delayMs(host, to), () => agent.observe({ kind: 'report', report }));
  }

  private probe({ endpoint, user, timeoutMs }: Extract<Action, { kind: 'probe' }>): void {
    const { world } = this.host;
    const to = world.hostAt(endpoint.host);
    const redis = to && world.passes(this.host, to) ? to.redis : null;
    const tookMs = redis && !redis.frozen ? 2 * world.delayMs(this.host, to!) : Infinity;
    const serves = tookMs < timeoutMs && !redis!.upstream && redis!.users.includes(user) && redis!.hasEnoughReplicas;
    world.clock.after(Math.min(tookMs, timeoutMs), () =>
      this.observe({ kind: 'probed', runId: serves ? redis!.runId : null }),
    );
  }
}
