/** Judges P1 to P4 from what clients, Redis and the store see. It takes nothing from the core's own reasoning. */
import type { GroupRecord } from '../../src/core/model/record.ts';
import { contains, type Content, type Write } from './data.ts';
import type { Host } from './host.ts';
import type { ModelRedis } from './redis.ts';
import { T, type World } from './world.ts';

export class Violation extends Error {
  constructor(
    readonly promise: string,
    detail: string,
  ) {
    super(`${promise}: ${detail}`);
  }
}

const describe = (write: Write) => `key ${write.keys}, written in epoch ${write.epoch} at ${Math.round(write.atMs)} ms`;

export class Checkers {
  /** The last record written, even if the store has lost it since. */
  newest: GroupRecord | null = null;
  lossyEpochs: number[] = [];
  /** Keys from outside the group, which nobody may wipe either. */
  readonly foreign: Write[] = [];
  /** No member has been harmed so far, so each can be found alive. */
  isUnharmed = true;
  /** By run id: the writes that a Redis lacked as it gave another a full sync. */
  readonly passedOn = new Map<string, Write[]>();
  /** By run id: the request for which a Redis was last filled from the backup. */
  private readonly restoredFor = new Map<string, string | undefined>();
  private forcedEpoch = 0;
  private readonly claimedAtMs = new Map<number, number>();
  private readonly acknowledged: Write[] = [];
  private readonly confirmed: Write[] = [];
  /** The newest write of the highest epoch. */
  private front: Write | null = null;

  constructor(private readonly world: World) {}

  onRecord(record: GroupRecord): void {
    this.checkDuration(record);
    this.checkAnswer(record);
    this.excuseSkips(record);
    this.newest = record;
    if (this.world.plan.gentle && record.election?.cause === 'silence')
      throw new Violation('P3', `a primary left without resigning, so election ${record.epoch} waited for its silence`);
    const change = record.history.at(-1);
    if (change?.cause === 'forced') this.forcedEpoch = Math.max(this.forcedEpoch, change.epoch);
    if (!change?.lossy || this.lossyEpochs.includes(change.epoch)) return;
    this.lossyEpochs.push(change.epoch);
    if (this.world.plan.gentle) throw new Violation('P3', `the planned move of epoch ${change.epoch} was lossy`);
    if (this.world.plan.strict && change.cause !== 'forced' && change.cause !== 'restore')
      throw new Violation('P2', 'a lossy failover in strict mode');
  }

  /** A namesake may take the name of a member that nobody can find alive. It is then stopped, once it has done its worst. */
  onWrite(writer: Host, record: GroupRecord): void {
    const { world } = this;
    const stranger = world.everyHost.find(
      (host) => !world.hosts.includes(host) && record.members.some((member) => member.host === host.address),
    );
    if (!stranger) return;
    if (stranger.store !== world.store)
      throw new Violation('Identity', `the group has taken the record of ${stranger.label}`);
    if (this.isUnharmed) throw new Violation('Identity', `${stranger.label} has taken the name of a healthy member`);
    const mayResign = record.state === 'serving' && record.primary.name === stranger.name;
    if (writer === stranger && !mayResign) world.clock.after(0, () => world.removeStranger(stranger));
  }

  onKill({ redis, name, disk }: Host): void {
    if (!redis || disk.persistence === 'aof') return;
    const copies = [
      ...this.world.hosts.flatMap((host) => (host.redis && host.redis !== redis ? [host.redis] : [])),
      ...disk.setAside,
    ];
    const isLast = this.newest?.primary?.runId === redis.runId && redis.data && !copies.some((copy) => copy.data);
    if (isLast) throw new Violation('P4', `${name} has killed the Redis that held the only data`);
  }

  onRestored(redis: ModelRedis): void {
    this.restoredFor.set(redis.runId, this.newest?.request?.id);
  }

  onAcknowledged(write: Write): void {
    const { front } = this;
    this.acknowledged.push(write);
    if (front && front.by !== write.by && write.epoch <= front.epoch && !this.isExcused(write.by!)) {
      throw new Violation('P1', `${describe(write)}, was taken after ${describe(front)}`);
    }
    if (front && write.epoch < front.epoch) return;
    this.front = write;
    if (write.epoch === front?.epoch && write.before === front) return;
    for (const { redis } of this.world.hosts) {
      if (redis && redis !== write.by && redis.takesWrites && !this.isExcused(redis)) {
        throw new Violation('P1', `the primaries of epochs ${redis.epoch} and ${write.epoch} both take writes`);
      }
    }
    this.checkSurvivors(write.by!);
  }

  onConfirmed(write: Write): void {
    this.confirmed.push(write);
    if (this.front && write.epoch < this.front.epoch)
      this.checkSurvivor('P2', write, { data: this.front, missing: this.front.by!.missing }, this.front.epoch);
  }

  checkSurvivors(primary: ModelRedis): void {
    const [promise, writes] = this.world.plan.gentle ? ['P3', this.acknowledged] : ['P2', this.confirmed];
    for (const write of writes) this.checkSurvivor(promise, write, primary, primary.epoch);
  }

  onOverwrite(replica: ModelRedis, incoming: Content): void {
    const primary = replica.uplink!.primary;
    for (const write of [...this.confirmed, ...this.foreign]) {
      if (!contains(replica, write) || contains(incoming, write)) continue;
      if (replica.disk.setAside.some((copy) => contains(copy, write))) continue;
      throw new Violation('P4', `a sync from the primary of epoch ${primary.epoch} wiped ${describe(write)}`);
    }
  }

  /** A limit of the design: a standby's primary passes a skip on in a full sync, and is lost before it can say so. */
  private excuseSkips({ state, standby, primary, distrusted }: GroupRecord): void {
    if (!standby || state !== 'electing' || this.newest?.state !== 'serving' || distrusted !== this.newest.distrusted)
      return;
    for (const write of this.passedOn.get(primary?.runId ?? '') ?? []) write.isExcused = true;
  }

  private checkAnswer({ outcome, primary, history, standby }: GroupRecord): void {
    const request = this.newest?.request;
    if (!request || outcome?.id !== request.id || !outcome.ok) return;
    if (request.kind === 'restore' && this.restoredFor.get(primary!.runId) !== request.id)
      throw new Violation('Answer', 'a restore is said to be done, and no backup was loaded for it');
    if (request.kind === 'switchover' && this.newest!.state === 'electing' && history.at(-1)!.lossy)
      throw new Violation('Answer', 'a switchover is said to be done by a lossy failover');
    if (request.kind !== 'promote') return;
    if (standby) throw new Violation('Answer', 'a promotion is said to be done, and the group is a standby');
    // From here on, the source's last write counts as confirmed.
    const { data } = this.world.source!.redis!;
    if (data) this.confirmed.push(data);
  }

  /** No promise, but people read it: a primary that is elected again does not count its own term as outage. */
  private checkDuration({ history, epoch }: GroupRecord): void {
    const [term, change] = history.slice(-2);
    if (!change || change.epoch !== epoch || this.claimedAtMs.has(epoch)) return;
    const { nowMs } = this.world.clock;
    this.claimedAtMs.set(epoch, nowMs);
    const served = change.from === change.to && this.front?.epoch === term.epoch;
    if (served && change.durationMs > 1.05 * (nowMs - (this.claimedAtMs.get(term.epoch) ?? -Infinity)) + 1)
      throw new Violation('History', `the failover of epoch ${epoch} is said to be longer than the term before it`);
  }

  private checkSurvivor(promise: string, write: Write, data: Content, epoch: number): void {
    if (contains(data, write) || write.epoch > epoch) return;
    if (this.lossyEpochs.some((lossy) => lossy > write.epoch && lossy <= epoch)) return;
    throw new Violation(promise, `the primary of epoch ${epoch} lacks ${describe(write)}`);
  }

  /** P1 holds where the agent can command its Redis, and nobody has forced a failover. */
  private isExcused(old: ModelRedis): boolean {
    const host = this.world.hostAt(old.endpoint.host)!;
    return host.impaired || this.world.clock.nowMs - host.impairedAtMs < T || this.forcedEpoch > old.epoch;
  }
}
