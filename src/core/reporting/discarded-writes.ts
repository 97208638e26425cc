import { NOWHERE, hasReached, type Position } from '../model/position.ts';
import type { GroupRecord, RoleChange } from '../model/record.ts';
import type { RedisView } from '../model/redis.ts';
import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

/** A primary's pings move the offset too, by this much each, until it gives its replicas up after a minute. */
const PING_BYTES = 14;
const MOST_PINGS = 60;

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
  private groupId: string | null = null;
  /** The furthest that this member's data has come. A restart of Redis does not take it back. */
  private furthest = NOWHERE;
  /** Where the data stood at the first look after the last write that this agent saw. */
  private lastWrite = NOWHERE;
  /** The Redis process that this agent has watched as the primary, and from where on. */
  private asPrimary: { readonly runId: string; readonly since: Position } | null = null;
  private view: RedisView | null = null;
  private finding: Finding | null = null;
  private judgedEpoch = 0;
  /** The state file as it was before Redis had been looked at. */
  private readonly savedAtStart: Situation['data']['saved'];

  constructor(private readonly self: Situation) {
    this.savedAtStart = self.data.saved;
  }

  upkeep(turn: Turn, record: GroupRecord): void {
    if (record.groupId !== this.groupId) this.startOver(record.groupId);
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
      const reason = `noting that epoch ${noted.epoch} discarded ${finding.bytes} bytes`;
      this.self.ledger.propose(turn, { ...record, history }, reason);
    }
  }

  private startOver(groupId: string): void {
    this.groupId = groupId;
    this.furthest = this.savedAtStart?.groupId === groupId ? this.savedAtStart.position : NOWHERE;
    this.lastWrite = NOWHERE;
    this.asPrimary = this.view = this.finding = null;
    this.judgedEpoch = 0;
  }

  private follow(): void {
    const { view } = this.self.redis;
    const { kind, position } = this.self.data.dataState;
    if (!view || kind !== 'proven' || !hasReached(position, this.furthest)) return;
    // A save takes the count back to 0.
    const wrote =
      view.runId === this.view?.runId && view.unsavedChanges !== this.view.unsavedChanges && view.unsavedChanges > 0;
    if (wrote) this.lastWrite = position;
    if (position.epoch > this.furthest.epoch) this.asPrimary = null;
    if (view.role === 'primary') this.asPrimary ??= { runId: view.runId, since: position };
    this.furthest = position;
    this.view = view;
  }

  /** Waits until Redis is parked, as an old primary's offset is final only then. */
  private judge({ epoch, from, position }: RoleChange): void {
    const { redis, options } = this.self;
    if (!redis.parked) return;
    this.judgedEpoch = epoch;
    if (!position) return;
    const bytes = this.furthest.offset - position.offset;
    const mayBePings =
      bytes % PING_BYTES === 0 && bytes <= MOST_PINGS * PING_BYTES && hasReached(position, this.lastWrite);
    const { asPrimary } = this;
    const sawEveryWrite =
      from === options.name &&
      asPrimary?.runId === redis.view?.runId &&
      hasReached(position, asPrimary?.since ?? this.furthest);
    if (bytes > 0 && !mayBePings) this.finding = { epoch, bytes };
    else if (sawEveryWrite && position.epoch === this.furthest.epoch) this.finding = { epoch, bytes: 0 };
  }
}
