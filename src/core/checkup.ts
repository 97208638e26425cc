import type { Situation } from './situation.ts';
import type { Turn } from './turn.ts';

/** The troubles that a member can have whatever its part. Those of its Redis count once they have lasted for T. */
export class Checkup {
  private wellAtMs: number;

  constructor(private readonly self: Situation) {
    this.wellAtMs = self.startedAtMs;
  }

  run(turn: Turn): void {
    const { ledger, redis, options, timing, unfit } = this.self;
    const { name } = options;
    if (ledger.failure !== null) {
      turn.trouble(
        'store-unavailable',
        ledger.failure,
        'No failover or change of members can happen until it is back.',
      );
    }
    if (ledger.record?.paused)
      turn.trouble('paused', 'Automatic failover is paused.', 'To end that: redis-autopilot resume');
    const silent = redis.silentFor(turn, timing.timeoutMs);
    const refusal = redis.view?.loading ? null : redis.refusal;
    if (redis.view && !silent && refusal === null && unfit === null) this.wellAtMs = turn.nowMs;
    if (!turn.passed(this.wellAtMs + timing.timeoutMs)) return;
    if (refusal !== null) {
      turn.trouble(
        'redis-refuses',
        `The Redis of ${name} refuses the agent: ${refusal}.`,
        'Check its password and ACL rules.',
      );
    } else if (!redis.view || silent) {
      turn.trouble(
        'redis-down',
        `The Redis of ${name} does not answer${redis.down ? ` (${redis.down})` : ''}.`,
        'See its log.',
      );
    }
    if (unfit !== null) turn.trouble('unfit', `${name} is unfit: ${unfit}.`, 'It is ready again once that is mended.');
  }
}
