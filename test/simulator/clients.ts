import { confirmationsOf } from '../../src/core/model/record.ts';
import type { Write } from './data.ts';
import type { ModelRedis } from './redis.ts';
import { T, type World } from './world.ts';

/** Clients that reach every Redis, write to any that lets them, and follow each write with a `WAIT` that never times out. */
export class Clients {
  refusals = 0;
  writing = true;
  private waiting: { write: Write; needed: number }[] = [];

  constructor(private readonly world: World) {}

  start(): void {
    const { clock, random } = this.world;
    clock.after(random.between(0, T), () => {
      this.write();
      this.start();
    });
  }

  write(): void {
    if (!this.writing) return;
    const source = this.world.source?.redis;
    if (source?.takesWrites) source.write();
    let taken = false;
    for (const { redis } of this.world.hosts) if (redis && this.writeTo(redis)) taken = true;
    if (!taken) this.refusals++;
  }

  writeTo(redis: ModelRedis): boolean {
    const { random, checkers } = this.world;
    if (!redis.upstream && !redis.frozen && random.chance(0.1)) redis.ping();
    if (!redis.takesWrites || !this.writing) return false;
    const write = redis.write();
    checkers.onAcknowledged(write);
    // `WAIT 0` confirms the writes of a group of one, but not those of a Redis that the group has left behind.
    const deposed = checkers.newest?.primary?.runId !== redis.runId;
    this.waiting.push({ write, needed: Math.max(this.needed(), Number(deposed)) });
    this.onAck(redis);
    if (redis.disk.persistence === 'rdb' && random.chance(0.2)) random.pick(this.world.hosts).redis?.save();
    return true;
  }

  onAck(primary: ModelRedis): void {
    this.waiting = this.waiting.filter(({ write, needed }) => {
      if (write.by !== primary) return true;
      const acks = primary.links.filter((link) => link.ackedKeys >= write.keys).length;
      if (acks < Math.max(needed, this.needed())) return true;
      this.world.checkers.onConfirmed(write);
      return false;
    });
  }

  disconnect(redis: ModelRedis): void {
    this.waiting = this.waiting.filter(({ write }) => write.by !== redis);
  }

  private needed(): number {
    const record = this.world.checkers.newest;
    return record ? confirmationsOf(record) : 0;
  }
}
