import { NOWHERE, hasReached, type Position } from './position.ts';
import type { GroupRecord, RoleChange } from './record.ts';
import type { RedisView } from './redis.ts';
import type { Situation } from './situation.ts';
import type { Turn } from './turn.ts';

interface Finding {
  /** Of the change of primary that discarded them. */
  readonly epoch: number;
  readonly bytes: number;
}

/**
 * Puts into the history how much a failover discarded. Only a member that had more of the old primary's writes than
 * the winner can know, and it may hear of the failover long after.
 */
export class Discards {
  /** The furthest that this member's data has come. A restart of Redis does not take it back. */
  private furthest: Position;
  /** The same, less the pings that have followed the last write. They move the offset too. */
  private lastWrite: Position;
  private view: RedisView | null = null;
  /** The Redis process that this agent saw as the primary in that epoch. It alone has seen every write. */
  private primaryRunId: string | null = null;
  private finding: Finding | null = null;
  private judgedEpoch = 0;

  constructor(private readonly self: Situation) {
    this.furthest = this.lastWrite = self.data.saved?.position ?? NOWHERE;
  }

  upkeep(turn: Turn, record: GroupRecord): void {
    const { ledger, data } = this.self;
    if (data.saved?.groupId !== record.groupId) return;
    this.follow();
    const next = record.history.findIndex(({ epoch }) => epoch > this.furthest.epoch);
    const change = record.history[next];
    if (change && change.epoch > this.judgedEpoch && record.history[next - 1]?.epoch === this.furthest.epoch) {
      this.judge(change);
    }

    const { finding } = this;
    const noted = finding && record.history.find(({ epoch }) => epoch === finding.epoch);
    if (!finding || !noted || noted.discardedBytes === 0 || (noted.discardedBytes ?? -1) >= finding.bytes) {
      this.finding = null;
    } else if (record.state === 'serving' && !record.restored) {
      const history = record.history.map((each) =>
        each === noted ? { ...each, discardedBytes: finding.bytes } : each,
      );
      ledger.propose(turn, { ...record, history }, `noting that epoch ${noted.epoch} discarded ${finding.bytes} bytes`);
    }
  }

  private follow(): void {
    const { view } = this.self.redis;
    const { kind, position } = this.self.data.holding;
    if (!view || kind !== 'proven' || !hasReached(position, this.furthest)) return;
    const wrote = view.runId !== this.view?.runId || view.lastChange !== this.view.lastChange;
    if (wrote || position.epoch > this.lastWrite.epoch) this.lastWrite = position;
    if (position.epoch > this.furthest.epoch) this.primaryRunId = null;
    if (view.role === 'primary') this.primaryRunId = view.runId;
    this.furthest = position;
    this.view = view;
  }

  /** Waits until Redis is parked, as an old primary's offset is final only then. */
  private judge({ epoch, from, position }: RoleChange): void {
    const { redis, options } = this.self;
    if (!redis.parked) return;
    this.judgedEpoch = epoch;
    if (!position) return;
    if (!hasReached(position, this.lastWrite)) {
      this.finding = { epoch, bytes: Math.max(1, this.furthest.offset - position.offset) };
    } else if (from === options.name && redis.view?.runId === this.primaryRunId) {
      this.finding = { epoch, bytes: 0 };
    }
  }
}
