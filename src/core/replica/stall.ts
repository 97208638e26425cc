import type { ServingRecord } from '../model/record.ts';
import type { RedisView } from '../model/redis.ts';
import type { SickRedis } from '../recovery/sick-redis.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';

/**
 * Heals a replica that is attached but applies nothing: first by ending a pause, then by a new link, then by a restart.
 * The restart is needed for a fault in Redis 6.2 to 8. If a pause of a replica's clients ends in the instant in which it
 * loses its link, it attaches again and reads the stream, but applies none of it.
 */
export class Stall {
  private stuck: { readonly runId: string; readonly offset: number; readOffset: number; sinceMs: number } | null = null;
  private lastRemedy: 'none' | 'unpause' | 'new link' = 'none';
  private lastRemedyAtMs = 0;

  constructor(
    private readonly state: Needs<'options' | 'timing'>,
    private readonly sickRedis: Pick<SickRedis, 'killIfReplaced'>,
  ) {}

  /**
   * @param view Null unless Redis answers and its link is up.
   * @param nextOffset An offset that the primary has named and Redis has not applied, if there is one.
   * @returns 'relink' asks for Redis to be parked and attached again.
   */
  update(
    step: Step,
    record: ServingRecord,
    view: RedisView | null,
    nextOffset: number | null,
  ): 'well' | 'stalled' | 'relink' {
    if (!view) {
      // The time that a new link gets as a remedy counts from when that link is up.
      if (this.lastRemedy === 'new link') this.lastRemedyAtMs = step.nowMs;
      else this.stuck = null;
      return 'well';
    }
    const { runId, offset, readOffset } = view;
    if (runId !== this.stuck?.runId || offset !== this.stuck.offset || nextOffset === null) {
      this.stuck = nextOffset === null ? null : { runId, offset, readOffset, sinceMs: step.nowMs };
      this.lastRemedy = 'none';
      return 'well';
    }
    // Redis applies nothing while a huge value arrives, but that is progress.
    if (readOffset > this.stuck.readOffset && readOffset < nextOffset) this.stuck.sinceMs = step.nowMs;
    this.stuck.readOffset = readOffset;
    if (!step.hasPassed(this.stuck.sinceMs + this.state.timing.stallMs)) return 'well';

    step.reportTrouble(
      'cannot-sync',
      `${this.state.options.name} is attached to ${record.primary.name}, but applies none of its writes.`,
      "Unless the group is paused, the agent mends this. If it lasts, check the way to the primary's Redis port.",
    );
    return record.paused ? 'stalled' : this.tryNextRemedy(step, record);
  }

  private tryNextRemedy(step: Step, record: ServingRecord): 'stalled' | 'relink' {
    const isDue = this.lastRemedy === 'none' || step.hasPassed(this.lastRemedyAtMs + this.state.timing.stallRemedyMs);
    if (!isDue) return 'stalled';
    this.lastRemedyAtMs = step.nowMs;
    switch (this.lastRemedy) {
      case 'none':
        this.lastRemedy = 'unpause';
        step.act({ kind: 'unpause', reason: "ending any pause of Redis's clients, since it applies no writes" });
        return 'stalled';
      case 'unpause':
        this.lastRemedy = 'new link';
        return 'relink';
      case 'new link':
        this.sickRedis.killIfReplaced(step, record, 'applies no writes');
        return 'stalled';
    }
  }
}
