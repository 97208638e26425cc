import type { ServingRecord } from '../model/record.ts';
import type { RedisView } from '../model/redis.ts';
import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

/** A replica that is behind and applies nothing for this many timeouts has stalled. */
const STALL_TIMEOUTS = 5;

/**
 * Heals a replica that is attached and applies nothing: by ending a pause, then by a new link, then by a restart.
 * If a pause of a replica's clients ends in the instant in which it loses its link, Redis 6.2 to 8 attaches again and
 * reads the stream, but applies none of it until it is restarted.
 */
export class Stall {
  private stuck: { readonly runId: string; readonly offset: number; readOffset: number; sinceMs: number } | null = null;
  private tried: 'nothing' | 'unpause' | 'new link' = 'nothing';
  private triedAtMs = 0;

  constructor(private readonly self: Situation) {}

  /**
   * `view` is null unless Redis answers and its link is up. `nextOffset` is an offset that the primary has named and
   * Redis has not applied. 'relink' asks for Redis to be parked and attached again.
   */
  follow(
    turn: Turn,
    record: ServingRecord,
    view: RedisView | null,
    nextOffset: number | null,
  ): 'well' | 'stalled' | 'relink' {
    const { options, timing, cures } = this.self;
    if (!view) {
      // A new link that is tried as a cure gets its time from when it is up.
      if (this.tried === 'new link') this.triedAtMs = turn.nowMs;
      else this.stuck = null;
      return 'well';
    }
    const { runId, offset, readOffset } = view;
    if (runId !== this.stuck?.runId || offset !== this.stuck.offset || nextOffset === null) {
      this.stuck = nextOffset === null ? null : { runId, offset, readOffset, sinceMs: turn.nowMs };
      this.tried = 'nothing';
      return 'well';
    }
    // A huge value takes its time to arrive.
    if (readOffset > this.stuck.readOffset && readOffset < nextOffset) this.stuck.sinceMs = turn.nowMs;
    this.stuck.readOffset = readOffset;
    if (!turn.passed(this.stuck.sinceMs + STALL_TIMEOUTS * timing.timeoutMs)) return 'well';
    turn.trouble(
      'cannot-sync',
      `${options.name} is attached to ${record.primary.name}, but applies none of its writes.`,
      "Unless the group is paused, the agent mends this. If it lasts, check the way to the primary's Redis port.",
    );
    if (record.paused || (this.tried !== 'nothing' && !turn.passed(this.triedAtMs + 2 * timing.timeoutMs)))
      return 'stalled';
    this.triedAtMs = turn.nowMs;
    if (this.tried === 'nothing') {
      this.tried = 'unpause';
      turn.act({ kind: 'unpause', reason: "ending any pause of Redis's clients, since it applies no writes" });
    } else if (this.tried === 'unpause') {
      this.tried = 'new link';
      return 'relink';
    } else cures.killIfReplaced(turn, record, 'applies no writes');
    return 'stalled';
  }
}
