import type { FailureCause } from '../model/redis.ts';
import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

const REMEDIES: Readonly<Record<Exclude<FailureCause, 'silent'>, string>> = {
  busy: 'The agent stops the script at the busy timeout. If it has written, only SHUTDOWN NOSAVE ends it, which loses what is not on disk.',
  full: 'Raise maxclients, or close idle clients. The agent takes the first free place.',
  login:
    'Give the agent the password that Redis has. After a change, set AUTOPILOT_PREVIOUS_REDIS_PASSWORD to the old one.',
  refused: "Check its ACL rules and renamed commands, and see the agent's log.",
};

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
    if (ledger.record?.paused) {
      const writable = redis.view?.readOnly === false ? ` The Redis of ${name} has replica-read-only no.` : '';
      turn.trouble('paused', `Automatic failover is paused.${writable}`, 'To end that: redis-autopilot resume');
    }
    const silent = redis.silentFor(turn, timing.timeoutMs);
    const refusal = redis.view?.loading ? null : redis.refusal;
    if (redis.view && !silent && refusal === null && unfit === null) this.wellAtMs = turn.nowMs;
    if (!turn.passed(this.wellAtMs + timing.timeoutMs)) return;
    const cause = redis.failure ?? 'refused';
    if (refusal !== null && cause !== 'silent') {
      turn.trouble(
        'redis-refuses',
        `The Redis of ${name} refuses the agent: ${refusal.replace(/\.$/, '')}.`,
        REMEDIES[cause],
      );
    } else if (!redis.view || silent) {
      turn.trouble(
        'redis-down',
        `The Redis of ${name} does not answer${redis.down ? ` (${redis.down})` : ''}.`,
        redis.down
          ? 'See its log.'
          : 'See its log and its disk. To end a Redis that hangs loses what it has not saved.',
      );
    }
    if (unfit !== null) turn.trouble('unfit', `${name} is unfit: ${unfit}.`, 'It is ready again once that is mended.');
  }
}
