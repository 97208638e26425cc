import type { GroupRecord } from '../model/record.ts';
import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

/** A Redis that is still there after it was killed is killed again after this many timeouts. */
const KILL_AGAIN_TIMEOUTS = 5;

/** What is done about a Redis that runs and does not work: the mildest cure first, and no kill that loses data. */
export class Cures {
  private scriptStoppedAtMs = -Infinity;
  private killedAtMs = -Infinity;

  constructor(private readonly self: Situation) {}

  /** For a Redis that has given no view for the busy timeout. */
  run(turn: Turn, record: GroupRecord): void {
    const { redis, options } = this.self;
    if (record.paused || !redis.silentFor(turn, options.busyTimeoutMs)) return;
    if (redis.failure === 'busy') return this.endScript(turn, record);
    // A replica may be silent for long while it drops its data for a full sync, and would be again after each kill.
    const wasPrimary = redis.view ? redis.view.role === 'primary' : record.history.at(-1)?.from === options.name;
    if (!options.supervised || !(redis.lockedOut || wasPrimary)) return;
    this.killIfReplaced(turn, record, redis.lockedOut ? 'turns the agent away' : 'does not answer');
  }

  /** Ends Redis, if a primary serves that has all of its data which matters. `symptom` completes "Redis, which". */
  killIfReplaced(turn: Turn, record: GroupRecord, symptom: string): void {
    if (this.isReplaced(turn, record)) this.kill(turn, `${symptom}; ${record.primary?.name} has the data`);
  }

  private endScript(turn: Turn, record: GroupRecord): void {
    const { redis, options, timing } = this.self;
    if (turn.passed(this.scriptStoppedAtMs + timing.timeoutMs)) {
      this.scriptStoppedAtMs = turn.nowMs;
      turn.act({
        kind: 'stopScript',
        reason: `stopping the script that has kept Redis busy for ${options.busyTimeoutMs} ms`,
      });
    }
    if (!redis.silentFor(turn, options.busyTimeoutMs + 2 * timing.timeoutMs)) return;
    const symptom = 'runs a script that cannot be stopped';
    if (redis.view?.aofIsWhole) this.kill(turn, `${symptom}; its append-only file has the data`);
    else this.killIfReplaced(turn, record, symptom);
  }

  private isReplaced(turn: Turn, record: GroupRecord): boolean {
    const { options, peers, data, redis, setAside } = this.self;
    if (record.state !== 'serving' || record.primary.name === options.name) return false;
    if (!peers.current(record.primary.name, record, turn.nowMs)?.heartbeat?.leased) return false;
    // Only a Redis that still answers can show that it has nothing to lose.
    if (!redis.silentFor(turn, options.busyTimeoutMs) && (setAside.hasCopy || redis.view?.keys === 0)) return true;
    // What a lossy failover has left behind must be set aside, and only a running Redis can do that.
    const { saved, strayed } = data;
    return saved?.groupId === record.groupId && !strayed && saved.position.epoch >= record.lossyEpoch;
  }

  private kill(turn: Turn, why: string): void {
    if (!turn.passed(this.killedAtMs + KILL_AGAIN_TIMEOUTS * this.self.timing.timeoutMs)) return;
    this.killedAtMs = turn.nowMs;
    turn.act({ kind: 'killRedis', reason: `killing Redis, which ${why}` });
  }
}
