import type { Decision, NewestBackup } from '../../src/core/io.ts';
import type { GroupRecord } from '../../src/core/model/record.ts';
import type { Endpoint } from '../../src/core/model/redis.ts';
import { Checkers } from './checkers.ts';
import { Clients } from './clients.ts';
import { Clock } from './clock.ts';
import type { Content, Disk } from './data.ts';
import { Host } from './host.ts';
import type { Random } from './random.ts';
import type { ModelRedis, Surroundings } from './redis.ts';
import { ModelStore } from './store.ts';

/** The failure timeout. */
export const T = 1000;

/** More steps than this within one millisecond is an endless loop. */
const MAX_STEPS_AT_ONCE = 10_000;

export interface Plan {
  readonly size: number;
  readonly supervised: boolean;
  readonly strict: boolean;
  readonly persistence: Disk['persistence'];
  /** Only planned moves, which must lose nothing at all. */
  readonly gentle: boolean;
  /** The longest load or transfer. */
  readonly workMs: number;
  readonly minReplicas?: number;
  /** The members have a backup URL. */
  readonly restores?: boolean;
  /** The group begins as a standby. */
  readonly standby?: boolean;
}

/** Hosts, the network between them, the store and the clients. */
export class World implements Surroundings {
  readonly clock = new Clock();
  readonly hosts: Host[] = [];
  /** With the group's own hosts: namesakes, the members of copies and a standby's source. No client writes to those. */
  readonly everyHost: Host[] = [];
  readonly store = new ModelStore(this);
  readonly clients = new Clients(this);
  readonly checkers = new Checkers(this);
  mishaps = 0;
  /** A handover then waits for them before it shows. */
  hadWorkers = false;
  backup: (Content & NewestBackup) | null = null;
  bucket: 'up' | 'slow' | 'down' = 'up';
  source: Host | null = null;
  /** Hears each decision of each agent. */
  onDecision: ((host: Host, decision: Decision) => void) | null = null;
  onStopped: (host: Host) => void = () => undefined;
  /** Called once, the next time that a Redis is steered: a way to strike in the middle of a change. */
  ambush: (() => void) | null = null;
  /** Called as a Redis is told to take writes. */
  onWritable: (() => void) | null = null;
  private ids = 0;
  private addresses = 0;

  constructor(
    readonly random: Random,
    readonly plan: Plan,
    readonly timeline: string[] | null,
  ) {}

  addHost(priority: number): Host {
    const host = new Host(this, `m${this.hosts.length}`, priority, this.random.between(0.95, 1.05));
    this.hosts.push(host);
    this.everyHost.push(host);
    return host;
  }

  addStranger(name: string, label: string): Host {
    const host = new Host(this, name, 100, 1);
    host.label = label;
    this.everyHost.push(host);
    return host;
  }

  removeStranger(host: Host): void {
    host.retired = true;
    host.powerOff();
    if (this.everyHost.includes(host)) this.everyHost.splice(this.everyHost.indexOf(host), 1);
  }

  tell(who: string, what: string): void {
    this.timeline?.push(`${this.clock.nowMs.toFixed(1).padStart(9)}  ${who.padEnd(5)}  ${what}`);
  }

  runFor(durationMs: number): void {
    const { clock, everyHost: hosts } = this;
    const untilMs = clock.nowMs + durationMs;
    for (let steps = 0, sinceMs = clock.nowMs; ; steps++) {
      let due = null;
      let atMs = clock.nextAtMs;
      for (const { agent } of hosts) {
        if (agent && !agent.frozen && agent.wakeAtMs < atMs) atMs = (due = agent).wakeAtMs;
      }
      if (atMs > untilMs) break;
      if (atMs > sinceMs + 1) [steps, sinceMs] = [0, atMs];
      if (steps > MAX_STEPS_AT_ONCE) throw new Error('the core spins');
      if (!due) clock.runNext();
      else {
        clock.nowMs = Math.max(clock.nowMs, atMs);
        due.decide();
      }
    }
    clock.nowMs = untilMs;
  }

  /** After any change to the network or a process: links notice it, and watches reconnect. */
  onChange(): void {
    for (const { redis, agent, store } of this.everyHost) {
      for (const link of redis?.links ?? []) link.review();
      redis?.uplink?.review();
      if (agent) store.notify(agent);
    }
  }

  /** Races lie just after a change of role, so clients write then. */
  onSteered(redis: ModelRedis): void {
    const { ambush, clock, random } = this;
    if (redis.takesWrites) this.onWritable?.();
    if (redis.takesWrites || random.chance(0.3)) clock.after(random.span(0.01, 3), () => this.clients.write());
    if (ambush && random.chance(0.3)) {
      this.ambush = null;
      clock.after(random.span(0.01, 5), ambush);
    }
  }

  hostAt(address: string | null | undefined): Host | undefined {
    for (const host of this.everyHost) if (host.address === address) return host;
  }

  passes(a: Host, b: Host): boolean {
    return a.powered && b.powered && !a.cutFrom.has(b) && !b.cutFrom.has(a);
  }

  delayMs(a: Host, b: Host): number {
    return (0.2 + a.extraDelayMs + b.extraDelayMs) * (0.5 + this.random.next());
  }

  recordsSeenFrom(host: Host): GroupRecord[] {
    const peers = this.hosts.filter((peer) => peer.store === host.store && this.passes(host, peer));
    return peers.flatMap(({ agent }) => agent?.status().record ?? []);
  }

  redisAt({ host }: Endpoint): ModelRedis | null {
    return this.hostAt(host)?.redis ?? null;
  }

  connects(a: ModelRedis, b: ModelRedis): boolean {
    const from = this.hostAt(a.endpoint.host);
    const to = this.hostAt(b.endpoint.host);
    return from !== undefined && to !== undefined && this.passes(from, to) && !to.portBlocked;
  }

  latencyMs(a: ModelRedis, b: ModelRedis): number {
    const from = this.hostAt(a.endpoint.host);
    const to = this.hostAt(b.endpoint.host);
    return from && to ? this.delayMs(from, to) : 1;
  }

  workMs(): number {
    return this.random.span(1, this.plan.workMs);
  }

  newAddress(): string {
    return `host${++this.addresses}`;
  }

  newId(): string {
    return `id${++this.ids}`;
  }

  onAck(primary: ModelRedis): void {
    this.clients.onAck(primary);
  }

  onDemoted(redis: ModelRedis): void {
    this.clients.disconnect(redis);
  }

  onOverwrite(replica: ModelRedis, incoming: Content): void {
    const { runId } = replica.uplink!.primary;
    this.checkers.passedOn.set(runId, [...(this.checkers.passedOn.get(runId) ?? []), ...incoming.missing]);
    if (this.hosts.some(({ redis }) => redis === replica)) this.checkers.onOverwrite(replica, incoming);
  }
}
